package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/output/terraform"
	"github.com/etcdgen/etcdgen/internal/problem"
)

func newTerraformCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "terraform",
		Short: "Act as an external data source for Terraform or OpenTofu",
		Long: `Terraform reads a JSON query from stdin and prints the result. It writes nothing,
so render once first, to create the secrets. From then on the lock file is enough,
unless the query names a client or certs.delivery is embedded.

Query:  config (a path) or config_yaml; optionally secrets, member and client.
Result: ignition.<member> (or ignition, with member), ca_cert, endpoints, warnings,
        members, member_ports, dns_records; with client, also client_cert and
        client_key.`,
		Example: `  echo '{"config": "cluster.yaml", "member": "etcd-1"}' | etcdgen terraform`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var result terraform.Result
			query, err := terraform.ReadQuery(cmd.InOrStdin())
			if err == nil {
				result, err = terraform.Answer(query, a.storeOf(nil), a.now())
			}
			if err != nil {
				return errors.New(problem.OneLine(err))
			}
			return printJSON(cmd.OutOrStdout(), result)
		},
	}
	a.secretsFlags(cmd)
	return cmd
}
