package cuda

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"unsafe"
)

// A Scope owns device resources and frees them together. After one of its
// methods fails, the rest do nothing and return unusable values, so a sequence
// of them needs one look at Err.
type Scope struct {
	device  *Device
	err     error
	cleanup []func() error
}

// NewScope returns an empty scope.
func (d *Device) NewScope() *Scope { return &Scope{device: d} }

// Device returns the scope's device.
func (s *Scope) Device() *Device { return s.device }

// Err returns the first failure.
func (s *Scope) Err() error { return s.err }

// Fail records err, unless it is nil or a failure came before it.
func (s *Scope) Fail(err error) { s.err = cmp.Or(s.err, err) }

// Defer has Close call f, before it frees what the scope holds now.
func (s *Scope) Defer(f func() error) { s.cleanup = append(s.cleanup, f) }

// Close frees everything, newest first. Closing twice is harmless.
func (s *Scope) Close() (err error) {
	for _, f := range slices.Backward(s.cleanup) {
		err = cmp.Or(err, f())
	}
	s.cleanup = nil
	return err
}

// query returns what get does, unless the scope has failed.
func query[T any](s *Scope, get func() (T, error)) (v T) {
	if s.err == nil {
		v, s.err = get()
	}
	return v
}

// own is query for a resource that needs freeing.
func own[T any](s *Scope, create func() (T, error), free func(T) error) T {
	v := query(s, create)
	if s.err == nil {
		s.Defer(func() error { return free(v) })
	}
	return v
}

// Alloc returns uninitialised device memory.
func (s *Scope) Alloc(bytes int) Ptr {
	return own(s, func() (Ptr, error) {
		p, err := s.device.driver.alloc(max(bytes, 1))
		if err != nil {
			err = fmt.Errorf("allocating %d bytes on the device: %w", bytes, err)
		}
		return p, err
	}, s.device.driver.free)
}

// Zeroed returns cleared device memory.
func (s *Scope) Zeroed(bytes int) Ptr { return Upload(s, make([]byte, bytes)) }

// Pinned returns zeroed, page-locked host memory, which kernels can reach at its Address.
func (s *Scope) Pinned(bytes int) []byte {
	data := own(s, func() ([]byte, error) { return s.device.driver.allocPinned(bytes) }, s.device.driver.freePinned)
	clear(data)
	return data
}

// Pageable returns zeroed, ordinary host memory that stays at its Address.
func (s *Scope) Pageable(bytes int) []byte {
	data := Bytes(make([]uint64, (bytes+7)/8))[:bytes]
	s.Defer(func() error {
		runtime.KeepAlive(data)
		return nil
	})
	return data
}

// Write is Device.Write, with the failure recorded.
func (s *Scope) Write(dst Ptr, src []byte) {
	if s.err == nil {
		s.err = s.device.Write(dst, src)
	}
}

// Upload returns a device copy of values, whose type holds no Go pointers.
func Upload[T any](s *Scope, values []T) Ptr {
	data := Bytes(values)
	p := s.Alloc(len(data))
	s.Write(p, data)
	return p
}

// Bytes returns the memory of values, whose type holds no Go pointers.
func Bytes[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*SizeOf[T]())
}

// SizeOf returns the bytes in a T.
func SizeOf[T any]() int {
	var v T
	return int(unsafe.Sizeof(v))
}

// Address returns the address of memory from Pinned or Pageable.
func Address(data []byte) Ptr { return Ptr(uintptr(unsafe.Pointer(unsafe.SliceData(data)))) }
