//go:build !unix

package dhcp

import "errors"

func share(uintptr) error { return errors.ErrUnsupported }
