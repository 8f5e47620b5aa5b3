package cuda

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// A ToolkitError says why no toolkit will do. It matches ErrUnavailable.
type ToolkitError struct {
	Problem string
	// Release is the CUDA release to install, such as "12.9". It is empty if that is not the cure.
	Release string
}

func (e *ToolkitError) Error() string {
	text := fmt.Sprintf("%v: %s", ErrUnavailable, e.Problem)
	if e.Release == "" {
		return text
	}
	return text + fmt.Sprintf(";\ninstall CUDA %[1]s and set CUDA_HOME to it, for example with\n"+
		"  micromamba create -p ~/cuda-%[1]s -c conda-forge cuda-version=%[1]s cuda-nvrtc libnvjitlink cuda-cudart-static cuda-nvcc-impl\n"+
		"  export CUDA_HOME=~/cuda-%[1]s", e.Release)
}

func (*ToolkitError) Unwrap() error { return ErrUnavailable }

// releases has, for each major version that can be used, the release to recommend and the architectures that it knows.
var releases = []struct {
	version string
	archs   []int
}{
	{"13.0", []int{75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121}},
	{"12.9", []int{50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121}},
}

// majorOf returns 12 for "12.4".
func majorOf(version string) int {
	text, _, _ := strings.Cut(version, ".")
	major, _ := strconv.Atoi(text) // what is no version comes before all
	return major
}

// releaseOf returns the release to recommend in a major version, or nothing.
func releaseOf(major int) string {
	for _, r := range releases {
		if majorOf(r.version) == major {
			return r.version
		}
	}
	return ""
}

// unmet adds to a problem the newest release that would meet the need.
func (n need) unmet(problem string) error {
	for _, r := range releases {
		if (n.driver == "" || majorOf(r.version) <= majorOf(n.driver)) && (n.arch == 0 || slices.Contains(r.archs, n.arch)) {
			return &ToolkitError{problem, r.version}
		}
	}
	switch {
	case n.driver == "":
		// With no GPU to vouch for it, this is more likely a slip than a lack of the machine.
		return fmt.Errorf("%s;\nno CUDA release from 12.0 to %s knows sm_%d: check the name, or install a later one", problem, releases[0].version, n.arch)
	case releaseOf(majorOf(n.driver)) == "":
		return &ToolkitError{Problem: fmt.Sprintf("%s;\ninstall a driver for CUDA 12.3 to 13 in place of this one, for %s", problem, n.driver)}
	}
	// A GPU that is newer than the list is known to the release of its own driver.
	return &ToolkitError{problem, n.driver}
}

// DriverVersion returns the CUDA version of the installed driver, such as "13.0",
// or nothing if there is none. It needs no GPU, and does not start the driver.
func DriverVersion() string {
	var version int32
	l := openLibrary(driverLibrary)
	if get := l.symbol("cuDriverGetVersion"); l.err != nil || get.status(uintptr(unsafe.Pointer(&version))) != 0 {
		return ""
	}
	return versionText(int(version))
}

const driverLibrary = "libcuda.so.1"

// versionText returns "12.4" for 12040.
func versionText(version int) string { return fmt.Sprintf("%d.%d", version/1000, version%1000/10) }
