package windows

import (
	"cmp"
	"slices"
	"sort"
)

const (
	maxLeafPoints     = 64
	maxChildren       = 16
	treeBytesPerPoint = 24
)

// point sorts by key, then by value.
type point struct{ key, value int64 }

func (p point) less(o point) bool { return p.key < o.key || p.key == o.key && p.value < o.value }

func (p point) compare(o point) int {
	if p.key != o.key {
		return cmp.Compare(p.key, o.key)
	}
	return cmp.Compare(p.value, o.value)
}

// tree is a B+ tree of points, repeats allowed, in which each node keeps the
// summary of the values below it. Nodes are never merged: a log is read anew
// after each trim.
type tree struct {
	first, last point // bounds, if the node is not empty
	sum         summary
	points      []point // in a leaf
	children    []tree
}

// treeOf sorts the points, and builds their tree from the leaves up, which is far quicker than adding each.
func treeOf(points []point) tree {
	slices.SortFunc(points, point.compare)
	var level []tree
	for run := range slices.Chunk(points, maxLeafPoints*7/8) {
		level = append(level, tree{points: append(make([]point, 0, maxLeafPoints), run...)})
	}
	for {
		for i := range level {
			level[i].refresh()
		}
		switch len(level) {
		case 0:
			return tree{}
		case 1:
			return level[0]
		}
		var parents []tree
		for run := range slices.Chunk(level, maxChildren*3/4) {
			parents = append(parents, tree{children: slices.Clone(run)})
		}
		level = parents
	}
}

// change adds a point, or removes one that is there.
func (t *tree) change(p point, add bool) {
	if !add {
		t.remove(p)
	} else if right, split := t.insert(p); split {
		*t = tree{children: []tree{*t, right}}
		t.refresh()
	}
}

// childFor returns the first child that does not end before p, or else the last.
func (t *tree) childFor(p point) int {
	return sort.Search(len(t.children)-1, func(i int) bool { return !t.children[i].last.less(p) })
}

func (t *tree) placeOf(p point) int {
	return sort.Search(len(t.points), func(i int) bool { return !t.points[i].less(p) })
}

func (t *tree) insert(p point) (right tree, split bool) {
	if t.sum.count == 0 || p.less(t.first) {
		t.first = p
	}
	if t.sum.count == 0 || t.last.less(p) {
		t.last = p
	}
	t.sum.add(p.value)
	if t.children == nil {
		t.points = slices.Insert(t.points, t.placeOf(p), p)
	} else {
		i := t.childFor(p)
		if right, split := t.children[i].insert(p); split {
			t.children = slices.Insert(t.children, i+1, right)
		}
	}
	if len(t.points) < maxLeafPoints && len(t.children) < maxChildren {
		return tree{}, false
	}
	t.points, right.points = halve(t.points)
	t.children, right.children = halve(t.children)
	t.refresh()
	right.refresh()
	return right, true
}

// halve gives the spare room to the right half, where later times arrive.
func halve[T any](all []T) (left, right []T) {
	half := len(all) / 2
	left = slices.Clone(all[:half])
	return left, slices.Delete(all, 0, half)
}

func (t *tree) remove(p point) {
	if t.children == nil {
		i := t.placeOf(p)
		t.points = slices.Delete(t.points, i, i+1)
	} else {
		i := t.childFor(p)
		t.children[i].remove(p)
		if t.children[i].sum.count == 0 {
			t.children = slices.Delete(t.children, i, i+1)
		}
	}
	t.refresh()
}

func (t *tree) refresh() {
	t.sum = summary{}
	switch {
	case len(t.points) > 0:
		t.first, t.last = t.points[0], t.points[len(t.points)-1]
		for _, p := range t.points {
			t.sum.add(p.value)
		}
	case len(t.children) > 0:
		t.first, t.last = t.children[0].first, t.children[len(t.children)-1].last
		for i := range t.children {
			t.sum.merge(t.children[i].sum)
		}
	default:
		t.children = nil
	}
}

// summarize covers the points from first to last, both included.
func (t *tree) summarize(first, last point) summary {
	if !t.first.less(first) && !last.less(t.last) {
		return t.sum
	}
	var s summary
	for i := t.placeOf(first); i < len(t.points) && !last.less(t.points[i]); i++ {
		s.add(t.points[i].value)
	}
	if t.children != nil {
		for i := t.childFor(first); i < len(t.children) && !last.less(t.children[i].first); i++ {
			s.merge(t.children[i].summarize(first, last))
		}
	}
	return s
}

// each visits the points from first to last, both included.
func (t *tree) each(first, last point, visit func(point)) {
	for i := t.placeOf(first); i < len(t.points) && !last.less(t.points[i]); i++ {
		visit(t.points[i])
	}
	if t.children != nil {
		for i := t.childFor(first); i < len(t.children) && !last.less(t.children[i].first); i++ {
			t.children[i].each(first, last, visit)
		}
	}
}
