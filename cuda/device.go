package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/dagbench/dagbench/internal/host/driver"
)

// A Device is one GPU, with a context on it.
type Device struct {
	Properties
	// Driver is the CUDA version of the driver, such as "13.0".
	Driver string
	// MPS is set if the GPU is shared through the Multi-Process Service.
	MPS bool

	driver  driver.Driver
	id      int // the CUdevice
	context driver.Handle
	// releaseContext is nil if the context belongs to someone else, or has been released.
	releaseContext func() error

	// mu is held throughout Do and Close, and guards the fields below it.
	mu     sync.Mutex
	closed bool
	// pendingSlots is the size that SetPending last gave the pending-launch pool, or 0 if the size is unknown.
	pendingSlots int
	// retiredGraphs holds the device-launched CUDA graphs that are no longer needed. Only Close destroys them: with
	// driver 580, destroying them sooner makes about one later graph in a hundred run out of order or fault.
	retiredGraphs []driver.Handle
	// mainStream is nil until Scope.MainStream has been called.
	mainStream *Stream
}

// Open opens the primary context of the GPU with that ordinal. If there is no such GPU, or no driver, the error
// matches ErrUnavailable.
func Open(ordinal int) (*Device, error) {
	drv, err := loadDriver()
	if err != nil {
		return nil, err
	}
	return openDevice(drv, ordinal)
}

// Describe returns the properties of the GPU with that ordinal. It creates no context, and so is quicker than Open.
func Describe(ordinal int) (Properties, error) {
	drv, err := loadDriver()
	if err != nil {
		return Properties{}, err
	}
	d, err := describeDevice(drv, ordinal)
	if err != nil {
		return Properties{}, err
	}
	return d.Properties, nil
}

func init() {
	driver.OpenDevice = func(drv driver.Driver) (any, error) { return openDevice(drv, 0) }
}

func loadDriver() (driver.Driver, error) {
	const advice = "install an NVIDIA driver for CUDA 12.3 or later and check it with nvidia-smi; " +
		"in a container, pass --gpus all"
	drv, err := driver.Load()
	if err != nil {
		return nil, fmt.Errorf("%w: no GPU: %w; %s", ErrUnavailable, err, advice)
	}
	return drv, nil
}

func openDevice(drv driver.Driver, ordinal int) (*Device, error) {
	d, err := describeDevice(drv, ordinal)
	if err != nil {
		return nil, err
	}
	d.context, err = drv.RetainContext(d.id)
	if err != nil {
		return nil, fmt.Errorf("%w: GPU %d: %w", ErrUnavailable, ordinal, err)
	}
	d.releaseContext = func() error { return drv.ReleaseContext(d.id) }
	return d, nil
}

// describeDevice returns a device that has its properties, but no context yet.
func describeDevice(drv driver.Driver, ordinal int) (*Device, error) {
	var firstErr error
	checked := func(value int, err error) int {
		firstErr = cmp.Or(firstErr, err)
		return value
	}
	d := &Device{driver: drv, id: checked(drv.Device(ordinal))}
	attribute := func(a int) int { return checked(drv.Attribute(d.id, a)) }

	name, nameErr := drv.DeviceName(d.id)
	d.Properties = Properties{
		Name:            name,
		Arch:            10*attribute(driver.AttributeMajor) + attribute(driver.AttributeMinor),
		SMs:             attribute(driver.AttributeSMs),
		ThreadsPerSM:    attribute(driver.AttributeThreadsPerSM),
		ThreadsPerBlock: attribute(driver.AttributeThreadsPerBlock),
		SharedPerBlock:  attribute(driver.AttributeSharedPerBlock),
		CopyEngines:     attribute(driver.AttributeCopyEngines),
		L2Bytes:         attribute(driver.AttributeL2Bytes),
		ClockKHz:        attribute(driver.AttributeClockKHz),
		BusID: fmt.Sprintf("%08X:%02X:%02X.0",
			attribute(driver.AttributePCIDomain), attribute(driver.AttributePCIBus), attribute(driver.AttributePCIDevice)),
	}
	d.Driver = versionText(checked(drv.Version()))
	d.MPS = attribute(driver.AttributeMPS) != 0
	if err := cmp.Or(firstErr, nameErr); err != nil {
		return nil, fmt.Errorf("%w: GPU %d: %w", ErrUnavailable, ordinal, err)
	}
	return d, nil
}

// DriverVersion returns the CUDA version of the installed driver, such as "13.0", or "" if there is no driver. It
// needs no GPU, and does not initialise the driver.
func DriverVersion() string {
	version, ok := driver.InstalledVersion()
	if !ok {
		return ""
	}
	return versionText(version)
}

// versionText returns "12.4" for 12040.
func versionText(version int) string { return fmt.Sprintf("%d.%d", version/1000, version%1000/10) }

// Binding returns the name of the library that makes the driver calls: "purego" or "gorgonia".
func (d *Device) Binding() string { return d.driver.Binding() }

// Do runs f with exclusive use of the device, on an OS thread where the device's context is current. It may be called
// from any goroutine, but not from within f.
func (d *Device) Do(f func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return errors.New("the device is closed")
	}
	return d.Assist(f)
}

// Assist is like Do, but takes no lock. It is for a helper goroutine that works on behalf of a Do in progress.
func (d *Device) Assist(f func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := d.driver.PushContext(d.context); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, d.driver.PopContext()) }()
	return f()
}

// Close releases the device's context, unless the context is borrowed. Closing twice is harmless.
func (d *Device) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	err := cmp.Or(d.destroyRetiredGraphs(), d.destroyMainStream())
	if d.releaseContext != nil {
		err = cmp.Or(err, d.releaseContext())
		d.releaseContext = nil
	}
	return err
}

// Synchronize waits for all work in the device's context to end.
func (d *Device) Synchronize() error { return d.driver.Synchronize() }

// FreeMemory returns the number of bytes of device memory that are not in use.
func (d *Device) FreeMemory() (int, error) {
	free, _, err := d.driver.MemoryInfo()
	return free, err
}

// Write copies src to the device, and returns once every stream can see the data.
func (d *Device) Write(dst Ptr, src []byte) error {
	if len(src) == 0 {
		return nil
	}
	if err := d.driver.Write(driver.Ptr(dst), src); err != nil {
		return err
	}
	return d.Synchronize()
}

// Read copies len(dst) bytes from the device. It does not wait for work in the streams of a Scope.
func (d *Device) Read(dst []byte, src Ptr) error {
	if len(dst) == 0 {
		return nil
	}
	return d.driver.Read(dst, driver.Ptr(src))
}
