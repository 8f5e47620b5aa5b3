package dynpar

import (
	"testing"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/testenv"
)

func TestMaxWorkersObeysTheTightestLimit(t *testing.T) {
	for limit, c := range map[string]struct{ threads, shared, registers, want int }{
		"barriers":      {32, 2048, 32, 7},
		"threads":       {256, 2048, 32, 4},
		"shared memory": {128, 60 << 10, 32, 3},
		"registers":     {128, 2048, 97, 4},
		"only one fits": {128, 227 << 10, 32, 1},
	} {
		k := &codegen.Kernel{Threads: c.threads, Shared: c.shared}
		if got := maxWorkers(k, c.registers, cuda.Typical(90)); got != c.want {
			t.Errorf("%s: %d workers; want %d", limit, got, c.want)
		}
	}
}

func TestAStepThatIsTooWideToBeResidentIsPackedOnlyIfItIsBrief(t *testing.T) {
	k := codegen.Kernel{Threads: 256, Shared: 3072}
	for time, want := range map[float64]int{5: 4, 50: 1} {
		load := kernelLoad{steps: 10, blocks: 10 * 2000, time: 10 * time}
		if got := stepWorkers(cuda.Typical(90), k, cuda.Usage{Registers: 40}, load); got != want {
			t.Errorf("steps of %v us: %d workers; want %d", time, got, want)
		}
	}
}

func TestALongStepFillsEachOfItsWaves(t *testing.T) {
	room := capacity{sms: 131, blocks: 393, workers: 1}
	for time, want := range map[float64]int{5: 373, 50: 393, 150: 2 * 393} {
		if got := room.shares(4096, time); got != want {
			t.Errorf("a step of %v us has %d shares; want %d", time, got, want)
		}
	}
}

func TestOnlyKernelsWithMuchSharedMemoryArePacked(t *testing.T) {
	for workload, want := range map[string]int{"interp:method=tiled": 2, "twostage": 0} {
		g := testenv.Workload(t, workload)
		kernels := func(text string) []plan.Kernel { return testenv.Plan(t, testenv.Configure(t, New, text), g).Kernels }
		unpacked := kernels("dynpar:pack=false")
		packed := 0
		for n, k := range kernels("dynpar") {
			if k.Shared > unpacked[n].Shared {
				packed++
			}
		}
		if packed != want {
			t.Errorf("%s: %d kernels are packed; want %d", workload, packed, want)
		}
	}
}
