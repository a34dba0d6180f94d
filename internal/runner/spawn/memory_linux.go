package spawn

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/sandgate/sandgate/internal/runner/proc"
)

const (
	// blockSize divides every page size, so a block is either all mapped or not at all.
	blockSize = 4096
	// maxBlocks bounds what is kept of a process at one time.
	maxBlocks = 64
	// maxExec is the most that the kernel takes for one exec's strings and pointers.
	maxExec = 6 << 20
)

// A memoryReader reads the arguments of an exec from another process's memory, and is reused for
// each exec. It fetches several whole blocks in a system call, since the strings mostly lie
// together.
type memoryReader struct {
	// viaProc is set where process_vm_readv is forbidden, as by Docker 20.10.
	viaProc bool
	// file is the descriptor of /proc/PID/mem, from the first read until the next reset, and otherwise
	// 0. An os.File would cost six more system calls.
	file int

	pid int
	// budget is how many more bytes may be read before the exec exceeds maxExec.
	budget int
	// blocks says where in the process each block of data came from.
	blocks []unix.RemoteIovec
	data   [maxBlocks * blockSize]byte
}

func (m *memoryReader) reset(pid int) {
	if m.file != 0 {
		_ = unix.Close(m.file)
	}
	m.file, m.pid, m.budget, m.blocks = 0, pid, maxExec, m.blocks[:0]
}

// cached returns the bytes from address to the end of its block, or nil.
func (m *memoryReader) cached(address uint64) []byte {
	for i, block := range m.blocks {
		if uint64(block.Base) == address&^(blockSize-1) {
			return m.data[i*blockSize:][address%blockSize : blockSize]
		}
	}
	return nil
}

// fetch reads the blocks that hold addresses, in order, as far as they fit and are mapped.
func (m *memoryReader) fetch(addresses ...uint64) error {
	had := len(m.blocks)
	for _, address := range addresses {
		if len(m.blocks) == maxBlocks {
			break
		}
		if address != 0 && m.cached(address) == nil {
			m.blocks = append(m.blocks, unix.RemoteIovec{Base: uintptr(address &^ (blockSize - 1)), Len: blockSize})
		}
	}
	if len(m.blocks) == had {
		return nil
	}
	n, err := m.read(m.data[had*blockSize:len(m.blocks)*blockSize], m.blocks[had:])
	m.blocks = m.blocks[:had+max(n, 0)/blockSize]
	return err
}

func (m *memoryReader) read(into []byte, blocks []unix.RemoteIovec) (int, error) {
	if !m.viaProc {
		local := unix.Iovec{Base: &into[0]}
		local.SetLen(len(into))
		return unix.ProcessVMReadv(m.pid, []unix.Iovec{local}, blocks, 0)
	}
	for m.file == 0 {
		file, err := unix.Open(proc.Path(m.pid, "mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err == nil {
			m.file = file
		} else if !errors.Is(err, unix.EINTR) {
			return 0, err
		}
	}
	for i, block := range blocks {
		if n, _ := unix.Pread(m.file, into[i*blockSize:][:blockSize], int64(block.Base)); n != blockSize {
			return i * blockSize, unix.EFAULT
		}
	}
	return len(into), nil
}

// bytesAt returns at least one byte, from address on. They are valid until the next read.
func (m *memoryReader) bytesAt(address uint64) ([]byte, error) {
	if data := m.cached(address); data != nil {
		return data, nil
	}
	if len(m.blocks) == maxBlocks {
		m.blocks = m.blocks[:0]
	}
	err := m.fetch(address)
	if data := m.cached(address); data != nil {
		return data, nil
	}
	if err == nil {
		err = unix.EFAULT
	}
	return nil, err
}

func (m *memoryReader) spend(size int) error {
	if m.budget -= size; m.budget < 0 {
		return unix.E2BIG
	}
	return nil
}

// readString reads a C string.
func (m *memoryReader) readString(address uint64) (string, error) {
	var before []byte
	for {
		data, err := m.bytesAt(address + uint64(len(before)))
		if err != nil {
			return "", err
		}
		data, _, ended := bytes.Cut(data, []byte{0})
		if err := m.spend(len(data)); err != nil {
			return "", err
		}
		if ended {
			return string(before) + string(data), nil
		}
		before = append(before, data...)
	}
}

func (m *memoryReader) readPointer(address uint64, size int) (uint64, error) {
	var word [8]byte
	for n := 0; n < size; {
		data, err := m.bytesAt(address + uint64(n))
		if err != nil {
			return 0, err
		}
		n += copy(word[n:size], data)
	}
	return binary.LittleEndian.Uint64(word[:]), m.spend(size)
}

// readStrings reads an argv or an environment. A null one is empty.
func (m *memoryReader) readStrings(address uint64, pointerSize int) ([]string, error) {
	pointers := make([]uint64, 0, 64)
	for ; address != 0; address += uint64(pointerSize) {
		pointer, err := m.readPointer(address, pointerSize)
		if err != nil {
			return nil, err
		}
		if pointer == 0 {
			break
		}
		pointers = append(pointers, pointer)
	}
	_ = m.fetch(pointers...) // This only prefetches: readString reports any error.
	texts := make([]string, len(pointers))
	for i, pointer := range pointers {
		var err error
		if texts[i], err = m.readString(pointer); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// chooseMethod picks process_vm_readv or /proc/PID/mem, by trying to read address in the child pid.
func (m *memoryReader) chooseMethod(pid int, address uint64) error {
	var err error
	for _, m.viaProc = range []bool{false, true} {
		m.reset(pid)
		if _, err = m.bytesAt(address); err == nil {
			return nil
		}
	}
	return fmt.Errorf("the runner may not read its children's arguments, as when kernel.yama.ptrace_scope is above 1 (%w)", err)
}
