package driver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"github.com/dagbench/dagbench/internal/data/texture"
)

// abiFacts maps C expressions over cuda.h to the values that this package assumes for them.
func abiFacts() map[string]uintptr {
	facts := map[string]uintptr{
		"CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK":             AttributeThreadsPerBlock,
		"CU_DEVICE_ATTRIBUTE_CLOCK_RATE":                        AttributeClockKHz,
		"CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT":              AttributeSMs,
		"CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE":                     AttributeL2Bytes,
		"CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR":    AttributeThreadsPerSM,
		"CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT":                AttributeCopyEngines,
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR":          AttributeMajor,
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR":          AttributeMinor,
		"CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": AttributeSharedPerBlock,
		"CU_DEVICE_ATTRIBUTE_PCI_BUS_ID":                        AttributePCIBus,
		"CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID":                     AttributePCIDevice,
		"CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID":                     AttributePCIDomain,
		"CUDA_ERROR_NOT_READY":                                  errorNotReady,
		"CU_FUNC_ATTRIBUTE_NUM_REGS":                            FunctionRegisters,
		"CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES":       FunctionDynamicShared,
		"CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT":             LimitPendingLaunches,
		"CU_MEMHOSTALLOC_DEVICEMAP":                             hostAllocDeviceMap,
		"CU_STREAM_NON_BLOCKING":                                streamNonBlocking,
		"CU_EVENT_DISABLE_TIMING":                               EventDisableTiming,
		"CU_MEMORYTYPE_UNIFIED":                                 memoryUnified,
		"CU_DEVICE_ATTRIBUTE_MPS_ENABLED":                       AttributeMPS,
		"CU_LAUNCH_ATTRIBUTE_COOPERATIVE":                       launchCooperative,
		"CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH":              FunctionClusterWidth,
		"CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH":              FunctionClusterWidth + 2,
		"CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED":   FunctionLargeClusters,
		"CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION": launchProgrammaticSerialization,
		"CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC":                portProgrammatic,
		"CU_GRAPH_NODE_TYPE_CONDITIONAL":                        nodeConditional,
		"CU_RESOURCE_TYPE_ARRAY":                                resourceArray,
		"CU_RESOURCE_TYPE_LINEAR":                               resourceLinear,
		"CU_RESOURCE_TYPE_PITCH2D":                              resourcePitched,
		"CUDA_ARRAY3D_LAYERED":                                  texture.Layered,
		"CUDA_ARRAY3D_SURFACE_LDST":                             texture.SurfaceLoad,
		"CUDA_ARRAY3D_TEXTURE_GATHER":                           texture.Gather,
		"CU_GRAPH_COND_TYPE_IF":                                 ConditionalIf,
		"CU_GRAPH_COND_TYPE_WHILE":                              ConditionalWhile,
		"CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH":             InstantiateForDevice,
		"CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC":                 dependencyProgrammatic,
	}
	type offsets map[string]uintptr
	layout := func(name string, size uintptr, fields offsets) {
		facts["sizeof("+name+")"] = size
		for field, offset := range fields {
			facts["offsetof("+name+", "+field+")"] = offset
		}
	}
	var (
		shape     launchShape
		config    launchConfig
		attribute launchAttribute
		kernel    kernelNodeParams
		copy3D    memcpy3D
		memset    memsetNodeParams
		edge      edgeData
		loop      conditionalNodeParams
		array     arrayDescriptor
		resource  resourceDescriptor
		sampling  textureDescriptor
	)
	layout("CUDA_ARRAY3D_DESCRIPTOR", unsafe.Sizeof(array), offsets{
		"Height":      unsafe.Offsetof(array.height),
		"Depth":       unsafe.Offsetof(array.depth),
		"Format":      unsafe.Offsetof(array.format),
		"NumChannels": unsafe.Offsetof(array.channels),
		"Flags":       unsafe.Offsetof(array.flags),
	})
	layout("CUDA_RESOURCE_DESC", unsafe.Sizeof(resource), offsets{
		"res.array.hArray":         unsafe.Offsetof(resource.memory),
		"res.linear.devPtr":        unsafe.Offsetof(resource.memory),
		"res.linear.numChannels":   unsafe.Offsetof(resource.channels),
		"res.linear.sizeInBytes":   unsafe.Offsetof(resource.width),
		"res.pitch2D.format":       unsafe.Offsetof(resource.format),
		"res.pitch2D.width":        unsafe.Offsetof(resource.width),
		"res.pitch2D.height":       unsafe.Offsetof(resource.height),
		"res.pitch2D.pitchInBytes": unsafe.Offsetof(resource.pitch),
	})
	layout("CUDA_TEXTURE_DESC", unsafe.Sizeof(sampling), offsets{"reserved": unsafe.Offsetof(sampling.reserved)})
	layout("CUgraphNodeParams", unsafe.Sizeof(loop), offsets{
		"conditional.handle":      unsafe.Offsetof(loop.condition),
		"conditional.type":        unsafe.Offsetof(loop.kind),
		"conditional.size":        unsafe.Offsetof(loop.size),
		"conditional.phGraph_out": unsafe.Offsetof(loop.bodies),
		"conditional.ctx":         unsafe.Offsetof(loop.context),
	})
	withShape := func(at uintptr, fields offsets) offsets {
		fields["gridDimX"] = at + unsafe.Offsetof(shape.grid)
		fields["blockDimX"] = at + unsafe.Offsetof(shape.block)
		fields["sharedMemBytes"] = at + unsafe.Offsetof(shape.shared)
		return fields
	}
	layout("CUlaunchConfig", unsafe.Sizeof(config), withShape(unsafe.Offsetof(config.shape), offsets{
		"hStream":  unsafe.Offsetof(config.stream),
		"attrs":    unsafe.Offsetof(config.attributes),
		"numAttrs": unsafe.Offsetof(config.count),
	}))
	layout("CUlaunchAttribute", unsafe.Sizeof(attribute), offsets{
		"id": unsafe.Offsetof(attribute.id),
		"value.programmaticStreamSerializationAllowed": unsafe.Offsetof(attribute.value),
	})
	layout("CUDA_KERNEL_NODE_PARAMS_v2", unsafe.Sizeof(kernel), withShape(unsafe.Offsetof(kernel.shape), offsets{
		"func":         unsafe.Offsetof(kernel.function),
		"kernelParams": unsafe.Offsetof(kernel.params),
	}))
	src := unsafe.Offsetof(copy3D.src)
	dst := unsafe.Offsetof(copy3D.dst)
	memoryType := unsafe.Offsetof(copy3D.src.memoryType)
	address := unsafe.Offsetof(copy3D.src.address)
	layout("CUDA_MEMCPY3D", unsafe.Sizeof(copy3D), offsets{
		"srcMemoryType": src + memoryType,
		"srcDevice":     src + address,
		"dstMemoryType": dst + memoryType,
		"dstDevice":     dst + address,
		"WidthInBytes":  unsafe.Offsetof(copy3D.width),
		"Height":        unsafe.Offsetof(copy3D.height),
		"Depth":         unsafe.Offsetof(copy3D.depth),
	})
	layout("CUDA_MEMSET_NODE_PARAMS", unsafe.Sizeof(memset), offsets{
		"dst":         unsafe.Offsetof(memset.dst),
		"value":       unsafe.Offsetof(memset.value),
		"elementSize": unsafe.Offsetof(memset.elementSize),
		"width":       unsafe.Offsetof(memset.width),
		"height":      unsafe.Offsetof(memset.height),
	})
	layout("CUgraphEdgeData", unsafe.Sizeof(edge), offsets{"from_port": unsafe.Offsetof(edge.fromPort), "type": unsafe.Offsetof(edge.kind)})
	return facts
}

func TestABIMatchesTheHeader(t *testing.T) {
	forEachToolkitFile(t, "include/cuda.h", func(t *testing.T, header string) { checkFacts(t, header, abiFacts()) })
}

func TestProfilerABIMatchesTheHeader(t *testing.T) {
	facts := map[string]uintptr{
		"CUPTI_ACTIVITY_KIND_MEMCPY":            activityMemcpy,
		"CUPTI_ACTIVITY_KIND_MEMSET":            activityMemset,
		"CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL": activityConcurrentKernel,
		"CUPTI_ACTIVITY_FLAG_FLUSH_FORCED":      flushForced,
	}
	for kind, record := range map[uint32]string{
		activityMemcpy:           "CUpti_ActivityMemcpy5",
		activityMemset:           "CUpti_ActivityMemset4",
		activityConcurrentKernel: "CUpti_ActivityKernel9",
	} {
		l := recordLayouts[kind]
		offsets := map[string]uintptr{"start": l.start, "end": l.end, "streamId": l.stream, "correlationId": l.call, "graphNodeId": l.node}
		for field, offset := range offsets {
			facts["offsetof("+record+", "+field+")"] = offset
		}
	}

	// Not every toolkit has CUPTI, but one of those that CI installs does.
	checked := false
	forEachToolkitFile(t, "include", func(t *testing.T, dir string) {
		header := filepath.Join(dir, "cupti.h")
		if _, err := os.Stat(header); err != nil {
			t.Skip(err)
		}
		checkFacts(t, header, facts)
		checked = true
	})
	if !checked && os.Getenv("DAGBENCH_TEST_TOOLKITS") != "" {
		t.Error("no toolkit has CUPTI")
	}
}

// checkFacts compiles an assertion of each C expression's value against a header.
func checkFacts(t *testing.T, header string, facts map[string]uintptr) {
	if _, err := exec.LookPath("cc"); err != nil && os.Getenv("DAGBENCH_TEST_TOOLKITS") == "" {
		t.Skip(err)
	}
	source := "#include <stddef.h>\n"
	for expression, value := range facts {
		source += fmt.Sprintf("_Static_assert(%s == %d, \"%[1]s is not %[2]d\");\n", expression, value)
	}
	cc := exec.CommandContext(t.Context(), "cc", "-fsyntax-only", "-I", filepath.Dir(header), "-include", header, "-x", "c", "-")
	cc.Stdin = strings.NewReader(source)
	if out, err := cc.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
