package capture

import "testing"

// A kernel that uses only its module's variables makes accesses in a region that has no buffer on the device.
func TestARegionWithoutDeviceBuffersHasNoOverruns(t *testing.T) {
	found := map[int]overrun{}
	new(draft).addOverruns(found, 0, observation{Writes: []addressRange{{4096, 4128}}}, nil)
	if len(found) > 0 {
		t.Errorf("got %v", found)
	}
}
