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

variable "machines" {
  description = "Each member's machine, by name: an ID that no other machine ever has, and its address for ssh if its name does not lead there. With this, the module protects the machines and runs `etcdgen apply`."
  type        = map(object({ id = string, ssh_host = optional(string) }))
  default     = null

  validation {
    condition = var.machines == null ? true : alltrue([for machine in var.machines :
      can(regex("^[\\w.:/-]+$", machine.id)) && (machine.ssh_host == null || can(regex("^[\\w.:-]*$", machine.ssh_host)))
    ])
    error_message = "An id or ssh_host goes into an ssh config, so it must be one word of letters, digits and . : - or _."
  }
}

variable "after" {
  description = "What else must exist before `etcdgen apply` runs, such as DNS records and firewall rules."
  type        = any
  default     = null
}

variable "unprotect" {
  description = "The one member whose machine this run may replace, such as etcd-2, if the cluster can do without it."
  type        = string
  default     = null
}

variable "wait" {
  description = "How long `etcdgen apply` waits for new machines."
  type        = string
  default     = "15m"
}
