package render

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var word = regexp.MustCompile(`\w+`)

// shorten minifies a script, and gives short names to its own functions and variables.
func shorten(script string) string {
	shebang, _, _ := strings.Cut(script, "\n")
	return shebang + "\n" + joinLines(strings.TrimSuffix(minify(script), "\n")) + "\n"
}

func minify(script string) string {
	script = strings.ReplaceAll(script, "\nreadonly ", "\n")
	script = strings.ReplaceAll(script, " \\\n", " ") // the printer would keep continued lines
	file := parseScript(script)
	syntax.Simplify(file)
	shortenFunctions(file, word.FindAllString(script, -1))
	shortenVariables(file)
	var text strings.Builder
	_ = syntax.NewPrinter(syntax.Minify(true)).Print(&text, file) // a strings.Builder never fails
	return text.String()
}

func parseScript(script string) *syntax.File {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		panic(err) // the scripts are ours, and the tests shorten each
	}
	return file
}

// replaceFunctions puts other text in place of the definitions of some functions.
func replaceFunctions(script string, replacements map[string]string) string {
	for _, statement := range slices.Backward(parseScript(script).Stmts) {
		if function, ok := statement.Cmd.(*syntax.FuncDecl); ok {
			if text, ok := replacements[function.Name.Value]; ok {
				script = script[:statement.Pos().Offset()] + text + script[statement.End().Offset():]
			}
		}
	}
	return script
}

// joinLines puts semicolons and spaces in place of the line ends between commands,
// which a data URL would have to escape.
func joinLines(script string) string {
	text := []byte(script)
	syntax.Walk(parseScript(script), func(node syntax.Node) bool {
		if statement, ok := node.(*syntax.Stmt); ok {
			start, end := statement.Pos().Offset(), statement.End().Offset()
			if start > 0 && text[start-1] == '\n' {
				text[start-1] = ' '
			}
			if rest := script[end:]; strings.HasPrefix(rest, "\n") && !strings.HasPrefix(rest, "\n;;") &&
				!statement.Background {
				text[end] = ';'
			}
		}
		return true
	})
	return string(text)
}

// shortNames returns a function that gives each name a short one that is not taken.
func shortNames(taken []string) func(name string) string {
	const letters = "etarosinlcdupfhmgbvwkxyjqzETARSDCBINOLPMUF"
	short, count := map[string]string{}, 0
	return func(name string) string {
		for ; short[name] == "" || slices.Contains(taken, short[name]); count++ {
			short[name] = string(letters[count%len(letters)])
			if count >= len(letters) {
				short[name] = string(letters[count/len(letters)-1]) + short[name]
			}
		}
		return short[name]
	}
}

// shortenFunctions spares a function whose name is also an argument, a value or
// part of a trap, since it may be called through those.
func shortenFunctions(file *syntax.File, taken []string) {
	uses, defined, pinned := []*syntax.Lit{}, map[string]bool{}, map[string]bool{}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.FuncDecl:
			defined[n.Name.Value], uses = true, append(uses, n.Name)
		case *syntax.CallExpr:
			if len(n.Args) > 0 && bareName(n.Args[0]) != nil {
				uses = append(uses, bareName(n.Args[0]))
			}
		case *syntax.SglQuoted:
			for _, name := range word.FindAllString(n.Value, -1) {
				pinned[name] = true
			}
		case *syntax.DblQuoted:
			if len(n.Parts) == 1 {
				pinned[(&syntax.Word{Parts: n.Parts}).Lit()] = true
			}
		case *syntax.Word:
			if name := bareName(n); name != nil && !slices.Contains(uses, name) {
				pinned[name.Value] = true
			}
		}
		return true
	})
	short := shortNames(append(taken, "if", "fi", "in", "do"))
	for _, use := range uses {
		if defined[use.Value] && !pinned[use.Value] {
			use.Value = short(use.Value)
		}
	}
}

// variables is where a script names variables.
type variables struct {
	uses []*syntax.Lit
	// set are those that the script sets itself.
	set map[string]bool
	// pinned must keep their names: they are exported, or may be named in text that is evaluated later.
	pinned []string
}

func shortenVariables(file *syntax.File) {
	v := variables{set: map[string]bool{}}
	syntax.Walk(file, v.visit)
	for _, use := range v.uses {
		// Names in capitals are the environment's and bash's.
		if !v.set[use.Value] || use.Value != strings.ToLower(use.Value) || use.Value == "_" {
			v.pinned = append(v.pinned, use.Value)
		}
	}
	// Every function numbers its own variables from the start, so functions look alike and compress well.
	owners := localOwners(file, v.uses)
	short, taken := map[*syntax.Lit]string{}, slices.Clone(v.pinned)
	locals := map[*syntax.FuncDecl]func(string) string{}
	for _, use := range v.uses {
		if owner := owners[use]; owner != nil && !slices.Contains(v.pinned, use.Value) {
			if locals[owner] == nil {
				locals[owner] = shortNames(v.pinned)
			}
			short[use] = locals[owner](use.Value)
			taken = append(taken, short[use])
		}
	}
	global := shortNames(taken)
	for _, use := range v.uses {
		if short[use] == "" && !slices.Contains(v.pinned, use.Value) {
			short[use] = global(use.Value)
		}
	}
	for use, name := range short {
		use.Value = name
	}
}

// localOwners maps each use of a variable to the function that has declared it local.
// It leaves out a name that is used anywhere else, since a function sees its caller's variables.
func localOwners(file *syntax.File, uses []*syntax.Lit) map[*syntax.Lit]*syntax.FuncDecl {
	owners := map[*syntax.Lit]*syntax.FuncDecl{}
	for _, statement := range file.Stmts {
		function, ok := statement.Cmd.(*syntax.FuncDecl)
		if !ok {
			continue
		}
		// Only a declaration outside any condition is sure to have run.
		for _, inner := range function.Body.Cmd.(*syntax.Block).Stmts {
			declaration, ok := inner.Cmd.(*syntax.DeclClause)
			if !ok || declaration.Variant.Value != "local" {
				continue
			}
			for _, local := range declaration.Args {
				for _, use := range uses {
					if local.Name != nil && use.Value == local.Name.Value && !local.Pos().After(use.Pos()) &&
						function.End().After(use.Pos()) {
						owners[use] = function
					}
				}
			}
		}
	}
	shared := map[string]bool{}
	for _, use := range uses {
		shared[use.Value] = shared[use.Value] || owners[use] == nil
	}
	maps.DeleteFunc(owners, func(use *syntax.Lit, _ *syntax.FuncDecl) bool { return shared[use.Value] })
	return owners
}

func (v *variables) visit(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.Assign:
		v.sets(n.Name)
		v.operands(n.Index)
	case *syntax.WordIter:
		v.sets(n.Name)
	case *syntax.ParamExp:
		v.uses = append(v.uses, n.Param)
		v.operands(n.Index)
		if n.Slice != nil {
			// Walk does not look inside a slice.
			for _, bound := range []syntax.ArithmExpr{n.Slice.Offset, n.Slice.Length} {
				if bound != nil {
					v.operands(bound)
					syntax.Walk(bound, v.visit)
				}
			}
		}
	case *syntax.ArithmExp:
		v.operands(n.X)
	case *syntax.ArithmCmd:
		v.operands(n.X)
	case *syntax.CStyleLoop:
		v.operands(n.Init, n.Cond, n.Post)
	case *syntax.BinaryArithm:
		v.operands(n.X, n.Y)
	case *syntax.UnaryArithm:
		v.operands(n.X)
	case *syntax.ParenArithm:
		v.operands(n.X)
	case *syntax.DeclClause:
		if n.Variant.Value == "export" {
			v.pin(n.Args)
		}
	case *syntax.CallExpr:
		v.call(n)
	}
	return true
}

func (v *variables) call(call *syntax.CallExpr) {
	if len(call.Args) == 0 {
		return
	}
	v.pin(call.Assigns)
	for _, arg := range call.Args[1:] {
		switch command := call.Args[0].Lit(); {
		case command == "read" || command == "mapfile":
			v.sets(bareName(arg))
		case slices.Contains([]string{"trap", "eval", "printf", "unset", "wait", "getopts"}, command):
			if quoted, ok := arg.Parts[0].(*syntax.SglQuoted); ok {
				v.pinned = append(v.pinned, word.FindAllString(quoted.Value, -1)...)
			}
			v.pinned = append(v.pinned, arg.Lit())
		}
	}
}

func (v *variables) sets(name *syntax.Lit) {
	if name != nil {
		v.set[name.Value] = true
		v.uses = append(v.uses, name)
	}
}

func (v *variables) pin(assignments []*syntax.Assign) {
	for _, a := range assignments {
		if a.Name != nil {
			v.pinned = append(v.pinned, a.Name.Value)
		}
	}
}

// operands notes the variables that arithmetic names without a dollar sign.
func (v *variables) operands(expressions ...syntax.ArithmExpr) {
	for _, expression := range expressions {
		if operand, ok := expression.(*syntax.Word); ok && bareName(operand) != nil {
			v.uses = append(v.uses, bareName(operand))
		}
	}
}

func bareName(w *syntax.Word) *syntax.Lit {
	if !syntax.ValidName(w.Lit()) {
		return nil
	}
	return w.Parts[0].(*syntax.Lit)
}
