package render

func (r *Renderer) addBackups(*Machine) {}
