package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plain"
)

// A shape is what inspect reports. Times are estimates, in microseconds.
type shape struct {
	Tasks        int     `json:"tasks"`
	Edges        int     `json:"edges"`
	Depth        int     `json:"depth"`
	Width        int     `json:"width"`
	Work         float64 `json:"work_us"`
	CriticalPath float64 `json:"critical_path_us"`
	Parallelism  float64 `json:"parallelism"`
	// Uncosted tasks count as no time.
	Uncosted    int      `json:"tasks_without_cost"`
	Copies      int      `json:"copies"`
	Nested      int      `json:"nested"`
	DeviceSized int      `json:"device_sized"`
	BufferBytes int      `json:"buffer_bytes"`
	Notes       []string `json:"notes"`
}

func shapeOf(g *dag.Graph) shape {
	levels := g.Levels()
	s := shape{Tasks: g.Len(), Edges: g.Edges(), Depth: len(levels), Notes: append([]string{}, g.Notes()...)}
	for _, level := range levels {
		s.Width = max(s.Width, len(level))
	}
	count := func(n *int, is bool) {
		if is {
			*n++
		}
	}
	for id := range dag.TaskID(g.Len()) {
		t := g.Task(id)
		s.Work += t.Cost
		count(&s.Uncosted, t.Cost == 0)
		count(&s.Copies, t.Kind() == dag.CopyTask)
		count(&s.Nested, t.Nested != nil)
		count(&s.DeviceSized, t.Size != nil)
	}
	for _, b := range g.Buffers() {
		s.BufferBytes += b.Bytes()
	}
	if s.CriticalPath = g.CriticalPath(func(id dag.TaskID) float64 { return g.Task(id).Cost }); s.CriticalPath > 0 {
		s.Parallelism = s.Work / s.CriticalPath
	} else {
		s.Parallelism = float64(s.Tasks) / float64(s.Depth)
	}
	return s
}

func (s shape) writeTable(w io.Writer) error {
	n := strconv.Itoa
	err := plain.Table(w, []string{"figure", "value"}, [][]string{
		{"tasks", n(s.Tasks)}, {"edges", n(s.Edges)}, {"depth (tasks on the longest path)", n(s.Depth)},
		{"width (largest level)", n(s.Width)},
		{"work, us", fmt.Sprintf("%.1f", s.Work)}, {"critical path, us", fmt.Sprintf("%.1f", s.CriticalPath)},
		{"parallelism", fmt.Sprintf("%.1f", s.Parallelism)}, {"tasks without a cost", n(s.Uncosted)},
		{"copies", n(s.Copies)}, {"nested tasks", n(s.Nested)}, {"device-sized tasks", n(s.DeviceSized)},
		{"buffers, bytes", n(s.BufferBytes)},
	}, 1)
	for _, note := range s.Notes {
		fmt.Fprintln(w, plain.Line(note))
	}
	return err
}

func inspectCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "inspect SPEC|FILE", Short: "Show the shape of a graph; needs no GPU", Args: cobra.ExactArgs(1)}
	in, out := addInputFlags(cmd), addOutputFlags(cmd, "table", "json")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		_, g, err := in.loadOnly(args[0])
		if err != nil {
			return err
		}
		if out.format == "table" {
			return out.write(shapeOf(g).writeTable)
		}
		return out.write(func(w io.Writer) error { return json.NewEncoder(w).Encode(shapeOf(g)) })
	}
	return cmd
}
