package cuda

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"regexp"
	"slices"
	"strconv"
)

// Usage is what one kernel takes, with all that it calls, once it is linked.
type Usage struct {
	Name string `json:"name"`
	// These are for each thread. Spills are those of the kernel's own code.
	Registers  int `json:"registers"`
	StackBytes int `json:"stack_bytes"`
	SpillBytes int `json:"spill_bytes"`
	// SharedBytes is the static shared memory of a block.
	SharedBytes int `json:"shared_bytes"`
}

// Usage returns the report on the named kernel.
func (b *Binary) Usage(name string) Usage {
	if i := slices.IndexFunc(b.Kernels, func(u Usage) bool { return u.Name == name }); i >= 0 {
		return b.Kernels[i]
	}
	return Usage{Name: name}
}

var usageReport = regexp.MustCompile(`(?s)Compiling entry function '(\w+)'.*?(\d+) bytes stack frame, (\d+) bytes spill stores.*?Used (\d+) registers(?:[^\n]* (\d+) bytes smem)?`)

// parseUsage reads the assembler's log, which in relocatable code leaves out the functions that a kernel calls.
func parseUsage(log string) []Usage {
	var list []Usage
	for _, m := range usageReport.FindAllStringSubmatch(log, -1) {
		number := func(i int) int {
			n, _ := strconv.Atoi(m[i]) // a figure that is left out is 0
			return n
		}
		list = append(list, Usage{Name: m[1], StackBytes: number(2), SpillBytes: number(3), Registers: number(4), SharedBytes: number(5)})
	}
	slices.SortFunc(list, func(a, b Usage) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// readLinkedUsage corrects the kernels' figures from the linked image.
// The linker could report them, but nvJitLink 12.1 then prints its report too.
func (b *Binary) readLinkedUsage(arch int) error {
	// debug/elf refuses the toolkit's version, which CUDA 12 puts where ELF's belongs.
	const versionAt = 20
	image := slices.Clone(b.Image)
	binary.LittleEndian.PutUint32(image[versionAt:], uint32(elf.EV_CURRENT))
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return err
	}
	figures, err := functionFigures(file)
	if err != nil {
		return err
	}
	const registerCount, leastStack = 0x2f, 0x12
	for i := range b.Kernels {
		u := &b.Kernels[i]
		u.Registers = max(u.Registers, figures[figure{u.Name, registerCount}])
		// Recursion has no bound, which is written as -1.
		u.StackBytes = max(u.StackBytes, figures[figure{u.Name, leastStack}])
		if shared := file.Section(".nv.shared." + u.Name); shared != nil {
			// From sm_90 on, the section starts with the kibibyte that CUDA keeps for itself.
			if u.SharedBytes = int(shared.Size); arch >= 90 {
				u.SharedBytes = max(0, u.SharedBytes-1024)
			}
		}
	}
	return nil
}

type figure struct {
	function  string
	attribute byte
}

// functionFigures reads the section .nv.info. Each record has a format, an attribute and 16 bits, which
// in one format count the bytes that follow. Those of a function's figure are its symbol and the value.
func functionFigures(file *elf.File) (map[figure]int, error) {
	const sizedFormat = 4
	section := file.Section(".nv.info")
	if section == nil {
		return nil, errors.New("it has no section .nv.info")
	}
	data, dataErr := section.Data()
	symbols, err := file.Symbols()
	figures, order := map[figure]int{}, binary.LittleEndian
	for len(data) >= 4 {
		size := 0
		if data[0] == sizedFormat {
			size = min(int(order.Uint16(data[2:])), len(data)-4)
		}
		if size == 8 {
			// Symbols leaves out the first, which is null.
			if i := int(order.Uint32(data[4:])) - 1; i >= 0 && i < len(symbols) {
				figures[figure{symbols[i].Name, data[1]}] = int(int32(order.Uint32(data[8:])))
			}
		}
		data = data[4+size:]
	}
	return figures, cmp.Or(dataErr, err)
}
