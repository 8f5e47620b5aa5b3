// Package sweep lays out the points of a sweep, and keeps the finished ones.
package sweep

import (
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/suggest"
	"github.com/dagbench/dagbench/spec"
)

// A Subject is a workload or backend as the user gave it, with the options that it takes.
type Subject struct {
	Spec    string
	Options []spec.Option
}

func (s Subject) takes(key string) bool {
	return slices.ContainsFunc(s.Options, func(o spec.Option) bool { return o.Key == key })
}

// A Variant is a subject with a value on each of the axes that apply to it.
type Variant struct {
	Spec     string
	base     string
	settings []result.Setting
}

// A Plan has a row for each workload on each backend. A workload's rows are one point, measured together.
type Plan struct{ Workloads, Backends []Variant }

// NewPlan applies each axis to the workloads, or else the backends, that take its option.
func NewPlan(workloads, backends []Subject, axes []string) (*Plan, error) {
	var ofWorkloads, ofBackends []axis
	for _, text := range axes {
		a, err := parseAxis(text)
		if err == nil {
			err = a.findOwner(workloads, backends)
		}
		list := &ofWorkloads
		if a.owner == "backend" {
			list = &ofBackends
		}
		if err == nil && slices.ContainsFunc(*list, func(other axis) bool { return other.key == a.key }) {
			err = fmt.Errorf("%s has an axis already", a.key)
		}
		if err != nil {
			return nil, fmt.Errorf("--vary=%s: %w", text, err)
		}
		*list = append(*list, a)
	}
	if count(workloads, ofWorkloads)*count(backends, ofBackends) > mostRows {
		return nil, errTooMany
	}
	return &Plan{variants(workloads, ofWorkloads), variants(backends, ofBackends)}, nil
}

func (a *axis) findOwner(workloads, backends []Subject) error {
	var known, owners []string
	for owner, subjects := range map[string][]Subject{"workload": workloads, "backend": backends} {
		if a.owner != "" && a.owner != owner {
			continue
		}
		if slices.ContainsFunc(subjects, func(s Subject) bool { return s.takes(a.key) }) {
			owners = append(owners, owner)
		}
		for _, s := range subjects {
			for _, o := range s.Options {
				known = append(known, o.Key)
			}
		}
	}
	switch len(owners) {
	case 0:
		return suggest.Unknown("option", a.key, slices.Compact(slices.Sorted(slices.Values(known))))
	case 1:
		a.owner = owners[0]
		return nil
	}
	return fmt.Errorf("both a workload and a backend take it; write workload.%s or backend.%[1]s", a.key)
}

// count is in floating point, which cannot overflow into a small number.
func count(subjects []Subject, axes []axis) (total float64) {
	for _, s := range subjects {
		n := 1.0
		for _, a := range axes {
			if s.takes(a.key) {
				n *= float64(len(a.values))
			}
		}
		total += n
	}
	return total
}

func variants(subjects []Subject, axes []axis) (all []Variant) {
	for _, s := range subjects {
		list := []Variant{{Spec: s.Spec, base: s.Spec}}
		for _, a := range axes {
			if s.takes(a.key) {
				list = a.multiply(list)
			}
		}
		all = append(all, list...)
	}
	return all
}

func (a *axis) multiply(list []Variant) (product []Variant) {
	for _, v := range list {
		for _, value := range a.values {
			setting := result.Setting{Key: a.key, Value: value, OfBackend: a.owner == "backend"}
			product = append(product, Variant{spec.With(v.Spec, a.key, value), v.base, append(slices.Clone(v.settings), setting)})
		}
	}
	return product
}

// Place marks a point's rows as the sweep's.
func (p *Plan) Place(workload Variant, rows []result.Row) {
	for i := range rows {
		b := p.Backends[slices.IndexFunc(p.Backends, func(v Variant) bool { return v.Spec == rows[i].Backend })]
		settings := append(append([]result.Setting{}, workload.settings...), b.settings...)
		rows[i].Sweep = &result.SweepPoint{Workload: workload.base, Backend: b.base, Settings: settings}
	}
}

// Specs returns the variants' specs.
func Specs(variants []Variant) []string {
	specs := make([]string, len(variants))
	for i, v := range variants {
		specs[i] = v.Spec
	}
	return specs
}
