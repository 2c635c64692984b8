package main

import "github.com/spf13/cobra"

func bootCommands(a *app) []*cobra.Command {
	return []*cobra.Command{newServeCmd(a), newTerraformCmd(a)}
}
