//go:build !gorgonia

package cuda

func loadDriver() (driver, error) { return loadNative() }
