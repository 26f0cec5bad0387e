// Recursion, basic blocks, and each kind of loop and branch.
func.func @fibonacci(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  %small = arith.cmpi sle, %n, %one : i32
  cf.cond_br %small, ^done(%n : i32), ^more
^done(%result: i32):
  return %result : i32
^more:
  %a = arith.subi %n, %one : i32
  %b = arith.subi %a, %one : i32
  %x = call @fibonacci(%a) : (i32) -> i32
  %y = call @fibonacci(%b) : (i32) -> i32
  %sum = arith.addi %x, %y : i32
  cf.br ^done(%sum : i32)
}

// The arguments change places at each call, and each call has a buffer of its own.
func.func @swap(%n: index, %a: f64, %b: f64) -> (f64, f64) {
  %c0 = index.constant 0
  %c1 = index.constant 1
  %own = memref.alloca() : memref<f64>
  memref.store %a, %own[] : memref<f64>
  %last = index.cmp eq(%n, %c0)
  %r:2 = scf.if %last -> (f64, f64) {
    scf.yield %a, %b : f64, f64
  } else {
    %m = index.sub %n, %c1
    %s:2 = func.call @swap(%m, %b, %a) : (index, f64, f64) -> (f64, f64)
    %kept = memref.load %own[] : memref<f64>
    %t = arith.addf %s#0, %kept : f64
    scf.yield %s#1, %t : f64, f64
  }
  return %r#0, %r#1 : f64, f64
}

func.func @name(%n: i32) {
  cf.switch %n : i32, [
    default: ^other(%n : i32),
    1: ^one,
    -2: ^other(%n : i32)
  ]
^one:
  vector.print str "one\n"
  return
^other(%k: i32):
  vector.print %k : i32
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c7 = arith.constant 7 : index
  %k20 = arith.constant 20 : i32
  %f = call @fibonacci(%k20) : (i32) -> i32
  vector.print %f : i32
  %x = arith.constant 0.25 : f64
  %y = arith.constant 100.0 : f64
  %r:2 = call @swap(%c7, %x, %y) : (index, f64, f64) -> (f64, f64)
  vector.print %r#0 : f64
  vector.print %r#1 : f64
  %from = arith.constant -2 : i32
  %by = arith.constant 3 : i32
  %to = arith.constant 5 : i32
  scf.for %i = %from to %to step %by : i32 {
    func.call @name(%i) : (i32) -> ()
  }
  %p:2 = scf.for %i = %c0 to %c7 step %c3 iter_args(%a = %c1, %b = %c7) -> (index, index) {
    %picked = scf.index_switch %i -> index
    case 3 {
      scf.yield %a : index
    }
    default {
      %sum = arith.addi %a, %b : index
      scf.yield %sum : index
    }
    scf.yield %b, %picked : index, index
  }
  vector.print %p#0 : index
  vector.print %p#1 : index
  %q:2 = scf.parallel (%i, %j) = (%c0, %c1) to (%c3, %c7) step (%c1, %c3) init (%c0, %c1) -> (index, index) {
    scf.reduce(%i, %j : index, index) {
    ^bb0(%a: index, %b: index):
      %sum = arith.addi %a, %b : index
      scf.reduce.return %sum : index
    }, {
    ^bb0(%a: index, %b: index):
      %product = arith.muli %a, %b : index
      scf.reduce.return %product : index
    }
  }
  vector.print %q#0 : index
  vector.print %q#1 : index
  scf.forall (%i) = (1) to (%c7) step (4) {
    vector.print %i : index
  }
  affine.for %i = max affine_map<() -> (-5, -9)>() to min affine_map<()[n] -> (n, 4)>()[%c7] step 2 {
    affine.if affine_set<(i) : (i + 3 >= 0, i mod 4 - 1 == 0)>(%i) {
      %v = affine.apply affine_map<(i)[n] -> (100 * (i floordiv 2) + 10 * (i ceildiv 2) - n)>(%i)[%c3]
      %w = arith.index_cast %v : index to i64
      vector.print %w : i64
    } else {
      vector.print punctuation <comma>
    }
  }
  return
}
