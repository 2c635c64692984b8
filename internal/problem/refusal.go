package problem

// A Refusal is an error as a command with --json prints it.
type Refusal struct {
	// Error is all of the problems in one line.
	Error    string   `json:"error"`
	Problems []Detail `json:"problems"`
}

// A Detail is a [Problem] in a [Refusal].
type Detail struct {
	File    string `json:"file,omitzero"`
	Line    int    `json:"line,omitzero"`
	Column  int    `json:"column,omitzero"`
	Field   string `json:"field,omitzero"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitzero"`
}

// RefusalOf has what [Format] shows of err, without the source lines.
func RefusalOf(err error) Refusal {
	problems := flatten(err)
	refusal := Refusal{Error: OneLine(problems)}
	for _, p := range problems {
		refusal.Problems = append(refusal.Problems, Detail{p.Pos.File, p.Pos.Line, p.Pos.Col, p.Field, p.Msg, p.Hint})
	}
	return refusal
}
