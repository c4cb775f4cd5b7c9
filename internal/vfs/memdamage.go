package vfs

// The methods here damage a file that must exist, in the cache and on disk alike.

// Flip damages the byte at offset.
func (m *Mem) Flip(path string, offset int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data := m.find(path).(*memData)
	data.replace(offset, []byte{data.cache[offset] ^ byte(1+m.random.IntN(255))})
}

// Overwrite puts other bytes at offset, as a lost or misdirected write does. It never extends the file.
func (m *Mem) Overwrite(path string, offset int64, with []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.find(path).(*memData).replace(offset, with)
}

func (d *memData) replace(offset int64, with []byte) {
	copy(d.cache[offset:], with)
	copy(d.disk[min(offset, int64(len(d.disk))):], with)
}

// Spoil makes every read of the byte at offset fail with EIO, for as long as the file exists.
func (m *Mem) Spoil(path string, offset int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data := m.find(path).(*memData)
	data.spoiled = append(data.spoiled, offset)
}
