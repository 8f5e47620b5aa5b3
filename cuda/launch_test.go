package cuda_test

import (
	"cmp"
	"errors"
	"testing"
	"time"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dagbenchtest"
	"github.com/dagbench/dagbench/internal/testenv"
)

// BenchmarkLaunchOnGPU measures the host's time to queue one empty kernel, through
// the binding that the build tags choose.
func BenchmarkLaunchOnGPU(b *testing.B) {
	device := dagbenchtest.GPU(b).Device()
	binary, err := testenv.Toolkit(b).Compile(cuda.Source{Text: `extern "C" __global__ void empty() {}`, Arch: device.Arch})
	if err != nil {
		b.Fatal(err)
	}
	b.Run("binding="+device.Binding(), func(b *testing.B) {
		b.ReportAllocs()
		err := device.Do(func() (err error) {
			s := device.NewScope()
			defer func() { err = cmp.Or(err, s.Close()) }()
			stream := s.Stream(false)
			launch := &cuda.Launch{Kernel: s.Load(binary).Kernel("empty", 0), Blocks: 1, Threads: 32}
			// The stream is drained between bursts, so that a full queue never blocks a launch.
			const burst = 256
			var queueing time.Duration
			b.ResetTimer()
			for left := b.N; left > 0 && s.Err() == nil; left -= burst {
				start := time.Now()
				for range min(left, burst) {
					s.Fail(stream.Launch(launch))
				}
				queueing += time.Since(start)
				s.Fail(stream.Synchronize())
			}
			b.ReportMetric(float64(queueing)/float64(b.N), "ns/op")
			return s.Err()
		})
		if err != nil {
			b.Fatal(err)
		}
	})
}

func TestAProfilerCanBeAttachedAgainOnGPU(t *testing.T) {
	device := dagbenchtest.GPU(t).Device()
	toolkit := testenv.Toolkit(t)
	if toolkit.CUPTI() == "" {
		t.Skip("the toolkit has no CUPTI")
	}
	for range 3 {
		err := device.Do(func() (err error) {
			s := device.NewScope()
			defer func() { err = cmp.Or(err, s.Close()) }()
			profiler := s.Profiler(toolkit)
			if profiler == nil {
				return errors.New("CUPTI did not attach")
			}
			stream := s.MainStream()
			s.Fail(stream.Fill(cuda.Fill{Dst: s.Alloc(1 << 20), Bytes: 1 << 20}))
			got, err := profiler.Take()
			if len(got) != 1 || got[0].Stream != profiler.StreamID(stream) || got[0].Start >= got[0].End {
				t.Errorf("a memset gave the activities %+v", got)
			}
			return cmp.Or(err, s.Err())
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestDriverErrorsCarryTheirCauseOnGPU(t *testing.T) {
	device := dagbenchtest.GPU(t).Device()
	err := device.Do(func() error {
		s := device.NewScope()
		s.Alloc(1 << 50)
		return cmp.Or(s.Err(), s.Close())
	})
	want := cuda.Error{Call: "cuMemAlloc_v2", Code: 2, Name: "CUDA_ERROR_OUT_OF_MEMORY"}
	if got, ok := errors.AsType[*cuda.Error](err); !ok || *got != want {
		t.Errorf("got %v; want %v", err, &want)
	}
}
