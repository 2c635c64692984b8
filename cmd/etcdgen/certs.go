package main

import "github.com/spf13/cobra"

func certsCommands(*app) []*cobra.Command { return nil }
