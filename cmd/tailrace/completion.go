package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

var takesChangefeed = regexp.MustCompile(`^\S+ \[?CHANGEFEED`)

// addCompletions tells the shell what each command's arguments are, going by its usage line.
func addCompletions(root *cobra.Command) {
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml") // the flag exists
	for _, command := range root.Commands() {
		command.ValidArgsFunction = func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 && takesChangefeed.MatchString(command.Use) {
				return completeChangefeed(command, args, typed)
			}
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
	}
}

func completeChangefeed(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	names := config.ChangefeedNames(configPath(command))
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
}
