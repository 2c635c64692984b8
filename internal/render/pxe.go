package render

import "github.com/etcdgen/etcdgen/internal/outdir"

func (r *Renderer) pxeFiles([]Configs) ([]outdir.File, error) { return nil, nil }

func (r *Renderer) addLiveBoot(*Machine) {}
