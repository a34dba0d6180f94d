package wire

import (
	"encoding/binary"
	"io/fs"
	"strings"

	"github.com/sandgate/sandgate/internal/fault"
)

// The two roots of a sandbox's tree. A path in the tree is one of them, joined by [TreePath] with names:
// "src/main.go" is in the workspace, and "/git/HEAD" is in a git directory that lies outside it.
const (
	WorkRoot = "."
	GitRoot  = "/git"
)

// The limits of a tree.
const (
	MaxTreeEntries = 2_000_000
	MaxTreeDepth   = 256
	MaxPathBytes   = 8192
)

// ErrTreeTooLarge is the error for a tree past those limits.
var ErrTreeTooLarge = fault.New(fault.TooLarge, "the workspace has more than %d files, or a path of more than %d directories or %d bytes: remove them, or list their directory in .gitignore",
	MaxTreeEntries, MaxTreeDepth, MaxPathBytes)

// TreePath returns the path of the entry name in the directory dir.
func TreePath(dir, name string) string {
	if dir == WorkRoot {
		return name
	}
	return dir + "/" + name
}

// ListTree asks for every entry of the workspace and its git directory. The answer is Data that holds,
// for each directory in any order, its path and then its packed entries, each as by [AppendBytes].
// The last event has the Tree.
type ListTree struct {
	// MaxFileSize is the size above which a file is left out, unless it is in a git directory.
	MaxFileSize int64
	// Include has directories to list, and Exclude paths to leave out, whatever the ignore rules say.
	Include, Exclude Paths
}

// ReadTree asks for files and symlinks of the tree. The answer is Data that holds, for each path in turn, a packed
// TreeEntry with no name, which says "directory" if the file is gone. Unless it says that or is left out, there
// follow the content or its hash, and a byte that is 1 if the file was cut short while it was read.
type ReadTree struct {
	Paths Paths
	// GitDir is that of the listing's Tree.
	GitDir string `cbor:",omitempty"`
	// Hashes asks for the 20 bytes that git would name each content by, in place of the content.
	Hashes bool `cbor:",omitempty"`
}

// Paths is a list of paths, each followed by a NUL.
type Paths []byte

// Add appends a path.
func (p *Paths) Add(path string) { *p = append(append(*p, path...), 0) }

// Split returns the paths.
func (p *Paths) Split() []string {
	all := strings.Split(string(*p), "\x00")
	return all[:len(all)-1]
}

// A Tree says where the roots of a listing are.
type Tree struct {
	// GitDir is the absolute path of GitRoot, the repository's common directory. It is empty unless that lies outside the workspace.
	GitDir string `cbor:",omitempty" json:"git_dir,omitempty"`
	// Worktree is the workspace's own directory below GitDir, such as "worktrees/fix", if it is in a linked worktree.
	// The directories of other worktrees are left out.
	Worktree string `cbor:",omitempty" json:"worktree,omitempty"`
	// Prefix is the workspace's path below the top of its worktree, if it is not the top.
	Prefix string `cbor:",omitempty" json:"prefix,omitempty"`
}

// An Omission is why an entry is left out of a checkpoint.
type Omission uint8

// The omissions. The zero value is for an entry that is held. They are stored, so their values are fixed.
const (
	Ignored Omission = iota + 1
	TooLarge
	Unreadable
	Special
	OtherWorktree
)

var omissions = [...]string{"", "ignored", "too large", "unreadable", "special file", "another worktree"}

func (o Omission) String() string { return omissions[o] }

// TreeModeBits are the bits that a TreeEntry's Mode may have.
const TreeModeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky | fs.ModeDir | fs.ModeSymlink | fs.ModeIrregular

// A TreeEntry is a file, a directory or a symlink, whose content is its target. A directory's entries are sorted by Name.
type TreeEntry struct {
	Name string
	Mode fs.FileMode
	// Size is zero for a directory.
	Size int64
	// Stamp changes whenever the content may have. It is zero if the file changed too recently to tell.
	Stamp   uint64
	LeftOut Omission
}

// ErrMalformedTree is the error for packed entries that break the format.
var ErrMalformedTree = fault.New(fault.Unreachable, "what the runner sent about the files of the workspace is malformed")

// AppendBytes appends data, preceded by its length as a uvarint.
func AppendBytes[T string | []byte](b []byte, data T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(data))), data...)
}

// EntryFixedBytes is the size of what follows the name and its NUL in a packed entry.
const EntryFixedBytes = 4 + 8 + 8 + 1

// Append appends the entry in its packed form, which is several times quicker to read than CBOR. Checkpoints store this form.
func (e *TreeEntry) Append(b []byte) []byte {
	b = append(append(b, e.Name...), 0)
	b = binary.LittleEndian.AppendUint32(b, uint32(e.Mode))
	b = binary.LittleEndian.AppendUint64(b, uint64(e.Size))
	b = binary.LittleEndian.AppendUint64(b, e.Stamp)
	return append(b, byte(e.LeftOut))
}

// Cut sets the entry to the first one in packed, and returns what follows it.
func (e *TreeEntry) Cut(packed string) (rest string, err error) {
	name, rest, _ := strings.Cut(packed, "\x00")
	if len(rest) < EntryFixedBytes {
		return "", ErrMalformedTree
	}
	var b [EntryFixedBytes]byte
	copy(b[:], rest)
	order := binary.LittleEndian
	*e = TreeEntry{Name: name, Mode: fs.FileMode(order.Uint32(b[:])), Size: int64(order.Uint64(b[4:])), Stamp: order.Uint64(b[12:]), LeftOut: Omission(b[20])}
	kind := e.Mode.Type()
	if e.Size < 0 || e.Mode&^TreeModeBits != 0 || kind&(kind-1) != 0 || int(e.LeftOut) >= len(omissions) || kind == fs.ModeIrregular && e.LeftOut == 0 {
		return "", ErrMalformedTree
	}
	return rest[EntryFixedBytes:], nil
}
