package render

import (
	"encoding/json"

	"github.com/etcdgen/etcdgen/internal/render/monitoring"
)

func (r *Renderer) prometheusFiles() []File {
	c := r.cluster
	if !monitoring.IsWanted(c) {
		return nil
	}
	dashboard, _ := json.MarshalIndent(monitoring.NewDashboard(c), "", "  ") // its fields all have a JSON form
	return []File{
		yamlFile("prometheus.yaml", "For Prometheus's scrape_config_files.", monitoring.NewConfig(c, r.outsideAddress)),
		yamlFile("prometheus-rules.yaml", "For Prometheus's rule_files.", monitoring.NewRules(c)),
		{Path: "grafana-dashboard.json", Data: append(dashboard, '\n')},
	}
}
