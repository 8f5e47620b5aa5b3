package cuda

// A Graph is a CUDA graph being built. Its methods report failure through its scope.
type Graph struct {
	scope  *Scope
	handle handle
}

// A Node is one operation in a graph.
type Node uintptr

// A GraphExec is a graph ready to replay.
type GraphExec struct{ handle handle }

// Graph creates an empty graph.
func (s *Scope) Graph() *Graph {
	return &Graph{s, own(s, s.device.driver.createGraph, s.device.driver.destroyGraph)}
}

// Launch adds a kernel that follows the given nodes, which must differ.
// With l.Overlap, they must all be kernels.
func (g *Graph) Launch(l *Launch, after []Node) Node { return g.Call(new(launchCall).of(l), after) }

// Call is Launch for any kernel.
func (g *Graph) Call(c *Call, after []Node) Node {
	drv := g.scope.device.driver
	return query(g.scope, func() (Node, error) {
		if !c.Overlap {
			return drv.addLaunch(g.handle, after, c)
		}
		node, err := drv.addLaunch(g.handle, nil, c)
		for i := 0; i < len(after) && err == nil; i++ {
			err = drv.addOverlap(g.handle, after[i], node)
		}
		return node, err
	})
}

// Copy adds a copy.
func (g *Graph) Copy(c Copy, after []Node) Node {
	d := g.scope.device
	return query(g.scope, func() (Node, error) { return d.driver.addCopy(g.handle, d.context, after, c) })
}

// Fill adds a fill.
func (g *Graph) Fill(f Fill, after []Node) Node {
	d := g.scope.device
	return query(g.scope, func() (Node, error) { return d.driver.addFill(g.handle, d.context, after, f) })
}

// Record adds the recording of an event.
func (g *Graph) Record(e Event, after []Node) Node {
	return query(g.scope, func() (Node, error) { return g.scope.device.driver.addRecord(g.handle, after, e.handle) })
}

// Instantiate makes the graph ready to replay.
func (g *Graph) Instantiate() GraphExec {
	drv := g.scope.device.driver
	return GraphExec{own(g.scope, func() (handle, error) { return drv.instantiate(g.handle) }, drv.destroyExec)}
}
