output "endpoints" {
  description = "The URLs that clients in the VPC dial."
  value       = module.etcd.endpoints
}

output "public_ips" {
  description = "Each member's public address, for its sshHost in cluster.yaml."
  value       = { for name, machine in aws_instance.member : name => machine.public_ip }
}

output "next_step" {
  description = "What gives new machines their keys. They wait until then."
  value       = "set each member's sshHost to its public address, and run: etcdgen apply cluster.yaml --wait 10m"
}
