package osprograms

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// computed stands for a part of a word that is known only when the script runs.
const computed = "${COMPUTED}"

// variableBase matches the base in $(($base#$digits)), which the parser takes only as a number.
var variableBase = regexp.MustCompile(`\$\w+#(\$)`)

// A usage is what some shell code needs from the system, and what it defines itself.
type usage struct {
	commands, functions []string
	// code is the text without its comments.
	code string
}

func usageOf(t *testing.T, name, text string) usage {
	t.Helper()
	text = variableBase.ReplaceAllString(text, "$1")
	file, err := syntax.NewParser().Parse(strings.NewReader(text), name)
	must.Succeed(t, err)
	var code strings.Builder
	must.Succeed(t, syntax.NewPrinter().Print(&code, file))
	u := usage{code: code.String()}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.FuncDecl:
			u.functions = append(u.functions, node.Name.Value)
		case *syntax.CallExpr:
			var words []string
			for _, word := range node.Args {
				words = append(words, unquote(word.Parts))
			}
			u.commands = append(u.commands, commandsIn(t, name, words)...)
		}
		return true
	})
	return u
}

func unquote(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(unquote(part.Parts))
		default:
			text.WriteString(computed)
		}
	}
	return text.String()
}

// wrappers run another command. The number is how many operands come before it.
var wrappers = map[string]int{
	"command": 0, "env": 0, "exec": 0, "nohup": 0, "setsid": 0, "stdbuf": 0, "sudo": 0, "xargs": 0,
	"flock": 1, "timeout": 1,
}

// commandsIn returns the command that the words name, and those that it runs in turn.
func commandsIn(t *testing.T, name string, words []string) []string {
	t.Helper()
	if len(words) == 0 || strings.Contains(words[0], computed) {
		return nil
	}
	command, args := words[0], words[1:]
	var nested []string
	skip, wraps := wrappers[command]
	switch {
	case len(args) == 0, command == "command" && args[0] == "-v":
	case command == "trap" && args[0] != "-":
		nested = usageOf(t, name, args[0]).commands
	case (command == "bash" || command == "sh") && args[0] == "-c":
		nested = usageOf(t, name, args[1]).commands
	case wraps:
		operands := slices.DeleteFunc(slices.Clone(args), func(word string) bool {
			return strings.HasPrefix(word, "-") || strings.Contains(word, "=")
		})
		operands = operands[min(skip, len(operands)):]
		// An option's value, or flock's file descriptor, is no command.
		for len(operands) > 0 && strings.Trim(operands[0], "0123456789.") == "" {
			operands = operands[1:]
		}
		if len(operands) > 0 {
			nested = commandsIn(t, name, args[slices.Index(args, operands[0]):])
		}
	}
	return append([]string{command}, nested...)
}
