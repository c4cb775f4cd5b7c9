package tlsconf

// Source hands out TLS configurations that follow the stores on disk.
type Source struct{}
