package render

import (
	"bytes"
	"errors"

	"gopkg.in/yaml.v3"
)

// yamlFile writes the documents under a line that says what they are for.
func yamlFile(path, purpose string, documents ...any) File {
	text := bytes.NewBufferString("# Written by etcdgen. " + purpose + "\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	var errs []error
	for _, document := range documents {
		errs = append(errs, encoder.Encode(document))
	}
	if err := errors.Join(append(errs, encoder.Close())...); err != nil {
		panic(err) // the documents are our own structs of strings and numbers
	}
	return File{Path: path, Data: text.Bytes()}
}
