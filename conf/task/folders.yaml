# @package _global_
task: folders
