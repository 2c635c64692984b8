output "endpoints" {
  description = "The URLs that clients in the VPC dial."
  value       = module.etcd.endpoints
}

output "public_ips" {
  description = "Each member's public address."
  value       = { for name, machine in aws_instance.member : name => machine.public_ip }
}
