package render

import "github.com/etcdgen/etcdgen/internal/outdir"

func (r *Renderer) kubernetesFiles() ([]outdir.File, error) { return nil, nil }

func (r *Renderer) serviceNames() []string { return nil }
