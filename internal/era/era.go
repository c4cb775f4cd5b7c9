// Package era groups epochs. Elections count up within an era, and a forced or doubtful
// vote or a restore jumps to a later one. So a history from an earlier era may hold
// answered writes that the present one lacks.
package era

import "github.com/zabra/zabra/wire"

// Length is the number of epochs in an era.
const Length wire.Epoch = 1 << 16

// Same reports whether two epochs are of one era.
func Same(a, b wire.Epoch) bool { return a/Length == b/Length }

// Next returns the first epoch of the era after e's.
func Next(e wire.Epoch) wire.Epoch { return (e/Length + 1) * Length }
