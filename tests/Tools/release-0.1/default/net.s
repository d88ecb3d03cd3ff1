	.file	"net"
	.text
	.p2align	4
	.type	run,@function
run:
	subq	$40, %rsp
	movq	(%rdi), %rax
	movq	%rax, (%rsp)
	movq	%rdx, 8(%rsp)
	movq	8(%rdi), %rax
	movq	%rax, 16(%rsp)
	movq	%rsp, %rdi
	movl	$1, %edx
	xorl	%esi, %esi
	callq	contraction_mulps_1x4
	xorl	%eax, %eax
	addq	$40, %rsp
	retq
.Lfunc_end0:
	.size	run, .Lfunc_end0-run

	.p2align	4
	.type	contraction_mulps_1x4,@function
contraction_mulps_1x4:
	movq	(%rdi), %rax
	movq	8(%rdi), %rcx
	movq	16(%rdi), %rdx
	movss	(%rax), %xmm0
	movss	4(%rax), %xmm1
	unpcklps	%xmm0, %xmm0
	movups	(%rcx), %xmm2
	mulps	%xmm0, %xmm2
	movups	16(%rcx), %xmm0
	xorps	%xmm3, %xmm3
	addps	%xmm2, %xmm3
	unpcklps	%xmm1, %xmm1
	mulps	%xmm0, %xmm1
	addps	%xmm3, %xmm1
	movlps	%xmm1, (%rdx)
	retq
.Lfunc_end1:
	.size	contraction_mulps_1x4, .Lfunc_end1-contraction_mulps_1x4

	.globl	net_run
	.p2align	4
	.type	net_run,@function
net_run:
	subq	$24, %rsp
	movq	%rdi, 8(%rsp)
	movq	%rsi, 16(%rsp)
	leaq	net_weights(%rip), %rax
	leaq	8(%rsp), %rdi
	movq	%rdx, %rsi
	movq	%rax, %rdx
	xorl	%ecx, %ecx
	xorl	%r8d, %r8d
	callq	run
	addq	$24, %rsp
	retq
.Lfunc_end2:
	.size	net_run, .Lfunc_end2-net_run

	.globl	net_run_parallel
	.p2align	4
	.type	net_run_parallel,@function
net_run_parallel:
	subq	$24, %rsp
	movq	%rdi, 8(%rsp)
	movq	%rsi, 16(%rsp)
	leaq	net_weights(%rip), %rax
	leaq	8(%rsp), %rdi
	movq	%rdx, %rsi
	movq	%rax, %rdx
	callq	run
	addq	$24, %rsp
	retq
.Lfunc_end3:
	.size	net_run_parallel, .Lfunc_end3-net_run_parallel

	.globl	net_cpu_supported
	.p2align	4
	.type	net_cpu_supported,@function
net_cpu_supported:
	pushq	%rbx
	xorl	%eax, %eax
	xorl	%ecx, %ecx
	#APP
	cpuid
	#NO_APP
	testl	%eax, %eax
	setne	%sil
	movl	$1, %eax
	xorl	%ecx, %ecx
	#APP
	cpuid
	#NO_APP
	shrl	$26, %edx
	andl	$1, %edx
	andb	%sil, %dl
	movzbl	%dl, %eax
	popq	%rbx
	retq
.Lfunc_end4:
	.size	net_cpu_supported, .Lfunc_end4-net_cpu_supported

	.section	".note.GNU-stack","",@progbits
