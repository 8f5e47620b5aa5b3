package cuda

import "fmt"

// DefaultPending is the size of the driver's own pending-launch pool.
const DefaultPending = 2048

// SetPending sizes the context's pool of pending device-side launches. The
// device must be idle. Asking for the size that it already has costs nothing.
func (d *Device) SetPending(slots int) error {
	if slots == d.pending {
		return nil
	}
	d.pending = 0
	if err := d.driver.setLimit(limitPendingLaunches, slots); err != nil {
		return fmt.Errorf("sizing the pending-launch pool to %d: %w", slots, err)
	}
	// The driver may clamp the limit without a word.
	have, err := d.driver.limit(limitPendingLaunches)
	if err != nil {
		return err
	}
	if have < slots {
		return fmt.Errorf("the driver gave the pending-launch pool %d slots, not %d", have, slots)
	}
	d.pending = slots
	return nil
}

// ShrinkPending undoes a SetPending above the default, which slows launches from the host too.
func (d *Device) ShrinkPending() error {
	if d.pending <= DefaultPending {
		return nil
	}
	return d.SetPending(DefaultPending)
}
