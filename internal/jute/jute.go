// Package jute has the encodings that servers share and package wire need not export.
package jute

import "github.com/zabra/zabra/wire"

// AppendLongs appends a vec<long>.
func AppendLongs[T ~int64](b []byte, values []T) []byte {
	b = wire.AppendInt32(b, int32(len(values)))
	for _, value := range values {
		b = wire.AppendInt64(b, value)
	}
	return b
}

// Longs decodes a vec<long>.
func Longs[T ~int64](d *wire.Decoder) (values []T) {
	n, _ := d.Count(8)
	for range n {
		values = append(values, T(d.Int64()))
	}
	return values
}
