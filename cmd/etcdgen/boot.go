package main

import "github.com/spf13/cobra"

func bootCommands(*app) []*cobra.Command { return nil }
