package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func newValidateCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "validate FILE...",
		Short:   "Validate cluster files without reading secrets or writing output",
		Example: "  etcdgen validate cluster.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			var errs []error
			for _, file := range files {
				c, err := spec.Load(file)
				if err == nil {
					var warnings problem.List
					warnings, err = project.Validate(c, a.now())
					printWarnings(cmd.ErrOrStderr(), slices.Concat(c.Warnings, warnings))
				}
				if err == nil {
					fmt.Fprintf(cmd.OutOrStdout(), "%s: valid\n", file)
				}
				errs = append(errs, err)
			}
			return errors.Join(errs...)
		},
	}
}

func newSchemaCmd() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of cluster.yaml, for editors",
		Example: "  etcdgen schema > cluster.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := spec.Schema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}
