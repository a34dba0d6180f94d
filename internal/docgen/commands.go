package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sandgate/sandgate/internal/cli"
)

// commandTables lists every command with the names of its flags, and the flags of serve with their help.
func commandTables() (commands, serveFlags table) {
	commands.header = []string{"Command", "Does", "Flags"}
	serveFlags.header = []string{"Flag", "Does"}
	for _, cmd := range runnable(cli.NewRoot()) {
		var names []string
		cmd.Flags().SortFlags = false
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			switch {
			case cmd.Name() == "serve":
				value, usage := pflag.UnquoteUsage(flag)
				serveFlags.rows = append(serveFlags.rows, []string{code(strings.TrimSpace("--" + flag.Name + " " + value)), capitalize(usage)})
			case flag.Name == "config" || flag.Name == "client": // The page explains these once.
			case cmd.Name() != "run" || !isServeFlag(cmd.Root(), flag.Name):
				names = append(names, "--"+flag.Name)
			}
		})
		flags := ""
		if len(names) > 0 {
			flags = code(names...)
		}
		use := strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, "sandgate ")
		commands.rows = append(commands.rows, []string{code(use), cmd.Short, flags})
	}
	return commands, serveFlags
}

// runnable returns the commands below parent that are more than a group of others.
func runnable(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() {
			all = append(all, runnable(cmd)...)
		} else {
			all = append(all, cmd)
		}
	}
	return all
}

func isServeFlag(root *cobra.Command, name string) bool {
	serve, _, err := root.Find([]string{"serve"})
	return err == nil && serve.Flags().Lookup(name) != nil
}
