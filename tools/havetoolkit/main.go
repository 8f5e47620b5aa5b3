// Havetoolkit succeeds if dagbench would find a complete CUDA toolkit, so that
// scripts need no search of their own.
package main

import (
	"log"

	"github.com/dagbench/dagbench/cuda"
)

func main() {
	toolkit, err := cuda.FindToolkit()
	if err == nil {
		err = toolkit.DeviceRuntime()
	}
	if err != nil {
		log.Fatal(err)
	}
}
