package cuda

import (
	"fmt"
	"slices"
)

// pendingPool tracks the context's pool of pending device-side launches, which
// is as large as the largest reservation alive.
type pendingPool struct {
	reserved []int
	original int
}

// ReservePending makes the pending-launch pool hold at least slots until the
// scope closes. Work that uses the pool must not run at the same time.
func (s *Scope) ReservePending(slots int) {
	d := s.device
	if len(d.pool.reserved) == 0 {
		d.pool.original = query(s, func() (int, error) { return d.driver.limit(limitPendingLaunches) })
	}
	if s.err != nil {
		return
	}
	d.pool.reserved = append(d.pool.reserved, slots)
	s.Defer(func() error {
		i := slices.Index(d.pool.reserved, slots)
		d.pool.reserved = slices.Delete(d.pool.reserved, i, i+1)
		return d.resizePool()
	})
	s.Fail(d.resizePool())
}

func (d *Device) resizePool() error {
	want := d.pool.original
	if len(d.pool.reserved) > 0 {
		want = slices.Max(d.pool.reserved)
	}
	if have, err := d.driver.limit(limitPendingLaunches); err != nil || have == want {
		return err
	}
	if err := d.driver.setLimit(limitPendingLaunches, want); err != nil {
		return fmt.Errorf("sizing the pending-launch pool to %d: %w", want, err)
	}
	// The driver may clamp the limit without a word.
	have, err := d.driver.limit(limitPendingLaunches)
	if err == nil && have < want {
		return fmt.Errorf("the driver gave the pending-launch pool %d slots, not %d", have, want)
	}
	return err
}
