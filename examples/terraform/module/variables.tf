variable "config" {
  description = "The path of cluster.yaml. Give this or config_yaml."
  type        = string
  default     = null
}

variable "config_yaml" {
  description = "The cluster as text, such as yamlencode(...) gives. Paths in it are relative to the working directory."
  type        = string
  default     = null
}

variable "secrets" {
  description = "The path of the secrets file, if it is not secrets/<name>.yaml beside cluster.yaml."
  type        = string
  default     = null
}

variable "client" {
  description = "A client whose certificate and key to output, such as kube-apiserver. The key lands in the state."
  type        = string
  default     = null
}

variable "program" {
  description = "The etcdgen program, by its path or by its name in PATH."
  type        = string
  default     = "etcdgen"
}
