package main

import "github.com/spf13/cobra"

func clusterCommands(*app) []*cobra.Command { return nil }
