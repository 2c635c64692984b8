// Package problem describes what is wrong with a user's input: where it is,
// its cause and its remedy.
package problem

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// Pos is a place in a file. Line and Col count from 1; 0 means the whole file.
type Pos struct {
	File      string
	Line, Col int
	// Source is set only for files whose lines may be shown.
	Source Source
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Col)
}

// A Problem is one error or warning. Only Msg is required.
type Problem struct {
	Pos   Pos
	Field string
	Msg   string
	Hint  string
}

// New returns a problem that belongs to no place in a file.
func New(msg, hint string) error {
	return Problem{Msg: msg, Hint: hint}
}

// InFile returns a problem with a file as a whole.
func InFile(file, msg, hint string) error {
	return Problem{Pos: Pos{File: file}, Msg: msg, Hint: hint}
}

// Cause is err's text without the path that a file error repeats.
func Cause(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}

// Summary is the problem without its hint: "FILE:LINE:COL: field: cause".
func (p Problem) Summary() string {
	parts := slices.DeleteFunc([]string{p.Pos.String(), p.Field, p.Msg}, func(s string) bool { return s == "" })
	return strings.Join(parts, ": ")
}

func (p Problem) Error() string {
	if p.Hint == "" {
		return p.Summary()
	}
	return p.Summary() + "\n  hint: " + p.Hint
}

// A List is every problem that one run found.
type List []Problem

// Add appends p, unless the list has it already.
func (l *List) Add(p Problem) {
	if !slices.Contains(*l, p) {
		*l = append(*l, p)
	}
}

// Err returns the problems in file order, or nil if there are none.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	slices.SortStableFunc(l, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line),
			cmp.Compare(a.Pos.Col, b.Pos.Col))
	})
	return l
}

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// OneLine folds an error and its hints into a line, for readers that show no more.
func OneLine(err error) string {
	return strings.NewReplacer("\n  hint: ", "; hint: ", "\n", " | ").Replace(err.Error())
}

// Absorb adds the problems that err is, and reports whether it is any.
func (l *List) Absorb(err error) bool {
	if list, ok := errors.AsType[List](err); ok {
		for _, p := range list {
			l.Add(p)
		}
		return true
	}
	p, ok := errors.AsType[Problem](err)
	if ok {
		l.Add(p)
	}
	return ok
}
