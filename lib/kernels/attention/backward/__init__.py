"""Attention's backward pass on Hopper. ../gradients.py has its arithmetic. In the order in which they run:

statistics.py   a first kernel, which leaves each query's log-sum-exp and delta in the workspace
kernel.py       the main kernel, with its producer
  orders.py       which tile a block takes next
  work.py         a tile and its steps
  operands.py     the rings through which q, k, v and d_out arrive
  consumer.py     the main loop, whose wgmmas are in products.py
  query_sums.py   how the tiles of keys add up their shares of d_q
partials.py     a kernel that adds up d_k and d_v, if the queries were split
sinks.py        a kernel for the gradient of the sinks"""
