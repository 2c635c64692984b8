package render

type prometheusConfig struct {
	ScrapeConfigs []scrapeConfig `yaml:"scrape_configs"`
}

type scrapeConfig struct {
	JobName       string         `yaml:"job_name"`
	StaticConfigs []staticConfig `yaml:"static_configs"`
}

type staticConfig struct {
	Targets []string          `yaml:"targets"`
	Labels  map[string]string `yaml:"labels"`
}

func (r *Renderer) prometheusFiles() []File {
	c := r.cluster
	if c.Etcd.MetricsPort == 0 {
		return nil
	}
	// etcd's own alerts and dashboard take each job with "etcd" in its name for one cluster.
	job := scrapeConfig{JobName: "etcd-" + c.Name}
	for _, m := range c.Members {
		job.StaticConfigs = append(job.StaticConfigs, staticConfig{
			Targets: []string{r.outsideAddress(m, c.Etcd.MetricsPort)}, Labels: map[string]string{"member": m.Name},
		})
	}
	return []File{
		yamlFile("prometheus.yaml", "For Prometheus's scrape_config_files.", prometheusConfig{[]scrapeConfig{job}}),
	}
}
