package codegen

import (
	"embed"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/dagbench/dagbench/cuda"
)

var (
	//go:embed include
	commonFiles embed.FS

	// Common are the headers in the folder include, which every module may use.
	Common = Headers(commonFiles, "include/*.cuh")

	// Context is the text of context.cuh, which defines Ctx.
	//go:embed include/context.cuh
	Context string

	//go:embed module.tmpl
	moduleText     string
	moduleFuncs    = template.FuncMap{"parameterNames": parameterNames}
	moduleTemplate = template.Must(template.New("").Funcs(moduleFuncs).Parse(moduleText))
)

// parameterDeclaration matches one parameter of an Entry, and captures its name.
var parameterDeclaration = regexp.MustCompile(`[\w *<>]+ (\w+)`)

// parameterNames turns a parameter list such as "const Task* task, u64 gate" into "task, gate".
func parameterNames(parameters string) string {
	return strings.ReplaceAll(parameterDeclaration.ReplaceAllString(parameters, "$1"), ",", ", ")
}

// Headers returns the embedded files that match a glob pattern, under their base names.
func Headers(files embed.FS, pattern string) (headers []cuda.Header) {
	// Listing and reading embedded files cannot fail.
	names, _ := fs.Glob(files, pattern)
	for _, name := range names {
		text, _ := files.ReadFile(name)
		headers = append(headers, cuda.Header{Name: path.Base(name), Text: string(text)})
	}
	return headers
}

// Source returns the module's text and every header that it includes. If traced is set, its kernels record spans.
// The users' sources come last, so that neither their macros nor those of body_rules.cuh affect dagbench's own code.
func (m *Module) Source(traced bool) (text string, headers []cuda.Header, err error) {
	m.Flag("kTraced", traced)
	data := m.templateData()
	var s strings.Builder
	err = moduleTemplate.Execute(&s, data)
	text = s.String()

	headers = slices.Concat(Common, m.Headers)
	if data.UserHeaders {
		text = prefixOwnHeaders(text, headers)
	}
	return text, append(headers, data.Sources...), err
}

// templateData is what module.tmpl prints.
type templateData struct {
	Includes []string // the names of dagbench's headers
	Settings []string // the declarations of the constants in Settings
	MayPrint bool     // set if child kernels may call printf or assert; see output.go
	Bodies   []formedBody
	Sources  []cuda.Header // the users' sources
	// UserHeaders is set if any of those sources may include a header.
	UserHeaders bool

	Kernels []*Kernel // the kernels to generate
	// LaunchesChildren is set if kernels launch other kernels. They launch the Children with <<<...>>>, and the kernels
	// in ByAddress through a buffer of parameters. Both are keyed by their index in Module.Kernels.
	LaunchesChildren    bool
	Children, ByAddress map[int]*Kernel
	// Linked is set if users' kernels are among those in ByAddress.
	Linked bool
}

func (m *Module) templateData() templateData {
	data := templateData{
		Includes:         []string{"bodies.cuh"},
		Settings:         slices.Sorted(maps.Values(m.settings)),
		MayPrint:         m.childrenMayPrint(),
		Bodies:           m.bodies,
		Sources:          userSources(m.bodies),
		UserHeaders:      slices.ContainsFunc(m.bodies, mayIncludeHeaders),
		LaunchesChildren: m.Children != "",
		Children:         map[int]*Kernel{},
		ByAddress:        map[int]*Kernel{},
	}
	if data.LaunchesChildren {
		data.Includes = append(data.Includes, m.Children)
	}
	for i := range m.Kernels {
		k := &m.Kernels[i]
		if k.Linked {
			data.Linked = true
			data.ByAddress[i] = k
		}
		if k.Entry == (Entry{}) {
			continue
		}
		data.Kernels = append(data.Kernels, k)
		if k.Entry.ByAddress {
			data.ByAddress[i] = k
		} else if data.LaunchesChildren && k.Workers > 0 {
			data.Children[i] = k
		}
		if !slices.Contains(data.Includes, k.Entry.Header) {
			data.Includes = append(data.Includes, k.Entry.Header)
		}
		if k.CarriedWords > 0 {
			data.Includes = append(data.Includes, "carried.cuh")
		}
	}
	return data
}
