// Needtoolkit prints the CUDA release that this machine should install, or nothing if it has a complete
// toolkit that suits its driver and first GPU. It fails on a wrong CUDA_HOME. So scripts need no search of their own.
package main

import (
	"errors"
	"fmt"
	"log"

	"github.com/dagbench/dagbench/cuda"
)

func main() {
	log.SetFlags(0)
	arch := 0
	if device, err := cuda.Open(0); err == nil {
		arch = device.Arch
	}
	release, err := needed(arch, cuda.DriverVersion())
	if err != nil {
		// Where the driver can use none, the tests still need one to compile with.
		release, err = needed(0, "")
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(release)
}

func needed(arch int, driver string) (release string, err error) {
	toolkit, err := cuda.FindToolkitFor(arch, driver)
	if err == nil {
		err = toolkit.DeviceRuntime()
	}
	if lack, ok := errors.AsType[*cuda.ToolkitError](err); ok && lack.Release != "" {
		return lack.Release, nil
	}
	return "", err
}
