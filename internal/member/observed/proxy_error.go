package observed

// A ProxyError is a failure on the way to the proxy in Kubernetes. It tells nothing of the member behind it.
type ProxyError struct{ Err error }

func (e ProxyError) Error() string { return e.Err.Error() }

func (e ProxyError) Unwrap() error { return e.Err }
