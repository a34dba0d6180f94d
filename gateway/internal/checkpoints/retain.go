package checkpoints

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/docker/go-units"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sandgate/sandgate/internal/fault"
)

// maxPacks is how many packs a store has before the smaller ones are merged.
const maxPacks = 64

// retain returns the records that stay, of which the first is the new one, and the old packs that stay.
// What is still needed of the other packs it copies to the fresh one.
func retain(o *objects, records []record, options Options) (kept []record, packs []string, err error) {
	size := o.fresh.size + packOverhead + int64(len(o.fresh.entries))*objectOverhead
	for _, p := range o.packs {
		size += p.size
		packs = append(packs, p.name)
	}
	if options.Kept && (len(records) > options.Keep/2 || size > options.MaxSize/2) {
		if err := releaseOldest(o, records, options); err != nil {
			return nil, nil, err
		}
	}
	if len(records) <= options.Keep && size <= options.MaxSize && len(packs) < maxPacks {
		return records, packs, nil
	}
	ranked, protected := rank(records, options)
	ranked = ranked[:min(len(ranked), max(options.Keep, protected))]
	used := newUsage(o)
	for i, r := range ranked {
		if err := used.add(r, i); err != nil {
			return nil, nil, err
		}
		if used.size <= options.MaxSize {
			continue
		}
		if i == 0 {
			return nil, nil, tooLarge(options.MaxSize)
		}
		if i < protected {
			return nil, nil, fault.New(fault.TooLarge, "the checkpoint does not fit in checkpoints.max_size, which is %s, beside those that must be kept: raise that, or remove large files from the workspace",
				units.BytesSize(float64(options.MaxSize)))
		}
		ranked = ranked[:i]
		break
	}
	kept = slices.DeleteFunc(records, func(r record) bool {
		return !slices.ContainsFunc(ranked, func(other record) bool { return other.ID == r.ID })
	})
	packs, err = compact(o, used, len(ranked), size > options.MaxSize)
	return kept, packs, err
}

// releaseOldest clears Kept on the checkpoints of old runs and undos, which would in time leave no room for any other.
// They may take half of Keep, and half of the space that the new one leaves. The latest run's stays kept, and so
// does one that an operator asked for.
func releaseOldest(o *objects, records []record, options Options) error {
	latestRun := slices.IndexFunc(records, func(r record) bool { return r.Kept && r.Auto })
	used, count := newUsage(o), 0
	if err := used.add(records[0], 0); err != nil {
		return err
	}
	limit := used.size + (options.MaxSize-used.size)/2
	for i := range records {
		r := &records[i]
		if !r.Kept {
			continue
		}
		if err := used.add(*r, i); err != nil {
			return err
		}
		if r.Auto || r.Undoes != "" {
			count++
			r.Kept = i == 0 || i == latestRun || count <= (options.Keep+1)/2 && used.size <= limit
		}
	}
	return nil
}

// rank orders records, given newest first, by their claim to stay. The first protected of them must.
//
// The others are in groups, by who took them and whether on purpose. Every group's newest comes before any
// group's second newest, so whoever makes many checkpoints pushes out only their own.
func rank(records []record, options Options) (ranked []record, protected int) {
	type group struct {
		client     string
		auto, kept bool
	}
	const protectedTier, keptTier, otherTier = 0, 1, 2
	type claim struct{ tier, newerInGroup int }
	claims, counts := map[string]claim{}, map[group]int{}
	for i, r := range records {
		g := group{r.Client, r.Auto, r.Kept}
		c := claim{otherTier, counts[g]}
		counts[g]++
		if i == 0 || r.ID == options.Restoring || r.Kept && !options.Kept {
			c = claim{tier: protectedTier}
			protected++
		} else if r.Kept {
			c.tier = keptTier
		}
		claims[r.ID] = c
	}
	return slices.SortedStableFunc(slices.Values(records), func(a, b record) int {
		x, y := claims[a.ID], claims[b.ID]
		return cmp.Or(cmp.Compare(x.tier, y.tier), cmp.Compare(x.newerInGroup, y.newerInGroup))
	}), protected
}

// Roughly what a pack and an object take on the disk besides content, with their index.
const (
	packOverhead   = 1104
	objectOverhead = 52
)

// usage tells which objects some checkpoints need, and how much room those take.
type usage struct {
	objects *objects
	needed  map[plumbing.Hash]need
	// walked is apart from needed, since a file may have the same bytes as a directory's blob.
	walked map[plumbing.Hash]bool
	size   int64
}

// A need has an object's size on the disk, and the rank of the first checkpoint that needs it.
type need struct {
	size int64
	rank int
}

func newUsage(o *objects) *usage {
	var count int64
	for _, p := range o.packs {
		n, _ := p.index.Count()
		count += n
	}
	return &usage{objects: o, needed: make(map[plumbing.Hash]need, count), walked: map[plumbing.Hash]bool{}, size: packOverhead}
}

func (u *usage) add(r record, rank int) error {
	return errors.Join(u.addDir(plumbing.NewHash(r.Work), rank), u.addDir(plumbing.NewHash(r.Git), rank))
}

func (u *usage) addDir(hash plumbing.Hash, rank int) error {
	if hash.IsZero() || u.walked[hash] {
		return nil
	}
	u.walked[hash] = true
	entries, err := u.objects.readDir(hash, nil)
	if err != nil {
		return err
	}
	var size int
	for _, e := range entries {
		size += len(e.Name) + storedEntryBytes
		if e.Mode.IsDir() {
			if err := u.addDir(e.Hash, rank); err != nil {
				return err
			}
		} else if e.LeftOut == 0 {
			u.addBlob(e.Hash, e.Size, rank)
		}
	}
	u.addBlob(hash, int64(size), rank)
	return nil
}

func (u *usage) addBlob(hash plumbing.Hash, size int64, rank int) {
	if _, found := u.needed[hash]; !found {
		size += size>>13 + objectOverhead // zlib adds five bytes to each 64 KiB.
		u.needed[hash] = need{size, rank}
		u.size += size
	}
}

// compact returns the old packs that stay, given that the first count checkpoints of used do. A pack goes if a
// quarter of it is waste, or any of it where the store is full, or if it is among the smaller half of too many.
func compact(o *objects, used *usage, count int, full bool) (packs []string, err error) {
	for i, p := range slices.SortedFunc(slices.Values(o.packs), func(a, b *pack) int { return cmp.Compare(a.size, b.size) }) {
		var size int64 = packOverhead
		var hasWaste bool
		for hash := range p.hashes() {
			if n, found := used.needed[hash]; found && n.rank < count {
				size += n.size
			} else {
				hasWaste = true
			}
		}
		wasteful := hasWaste && (full || size == packOverhead || size < p.size-p.size/4)
		if !wasteful && (len(o.packs) < maxPacks || i >= maxPacks/2) {
			packs = append(packs, p.name)
			continue
		}
		for hash := range p.hashes() {
			if n, found := used.needed[hash]; found && n.rank < count {
				if err := o.copyToFresh(hash); err != nil {
					return nil, err
				}
			}
		}
	}
	return packs, nil
}

func (o *objects) copyToFresh(hash plumbing.Hash) error {
	content, size, err := o.open(hash)
	if err != nil {
		return err
	}
	copied, err := o.fresh.add(content, size, o.fresh.has)
	if err == nil && copied != hash {
		return damaged(errors.New("object " + hash.String() + " has changed"))
	}
	_, _ = io.Copy(io.Discard, content)
	return err
}
