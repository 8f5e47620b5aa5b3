package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/dagbench/dagbench/report"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "report FILE", Short: "Show stored JSON results in another format", Args: cobra.ExactArgs(1)}
	out := addOutputFlags(cmd, report.Formats()...)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := out.check(); err != nil {
			return err
		}
		write, err := report.WriterFor(out.format)
		if err != nil {
			return err
		}
		in, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer func() { _ = in.Close() }()
		file, err := report.Read(in)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		return out.write(func(w io.Writer) error { return write(w, file) })
	}
	return cmd
}
