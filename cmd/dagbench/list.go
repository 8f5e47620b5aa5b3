package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/dagbench/dagbench"
	"github.com/dagbench/dagbench/spec"
	"github.com/dagbench/dagbench/workloads"
)

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the backends and workloads, with their options and defaults", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(w, "Backends (--backend=NAME[:key=value,...])")
			for _, b := range dagbench.Backends() {
				listOne(w, b.Name, b.Summary, b.Options)
			}
			fmt.Fprintln(w, "\nWorkloads (--workload=NAME[:key=value,...] or a file)")
			for _, l := range workloads.List() {
				listOne(w, l.Name, l.Summary, l.Options)
			}
			return failed(w.Flush())
		},
	}
}

func listOne(w io.Writer, name, summary string, options []spec.Option) {
	fmt.Fprintf(w, "\n  %s: %s\n", name, summary)
	for _, o := range options {
		fmt.Fprintf(w, "    %s=%s\t%s\n", o.Key, o.Default, o.Help)
	}
}
