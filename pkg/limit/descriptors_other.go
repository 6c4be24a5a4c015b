//go:build !unix

package limit

func descriptors() int { return fullDescriptors }
