// Views of one buffer, and the runner's library.
func.func private @printMemrefF32(memref<*xf32>)
func.func private @printMemrefF16(memref<*xf16>) attributes {llvm.emit_c_interface}
func.func private @printMemrefI8(memref<*xi8>) attributes {llvm.emit_c_interface}
func.func private @printMemrefInd(memref<*xindex>)
func.func private @printMemref1dF32(memref<?xf32>) attributes {llvm.emit_c_interface}
func.func private @printMemrefShapeF32(memref<*xf32>) attributes {llvm.emit_c_interface}
func.func private @verifyMemRefF32(memref<*xf32>, memref<*xf32>) -> i64 attributes {llvm.emit_c_interface}

memref.global "private" @letters : memref<3xi8> = dense<[68, 105, 114]>
memref.global "private" @halves : memref<2xf16> = dense<[0.1, -65504.0]>
memref.global "private" @shape : memref<2xindex> = dense<[6, 4]>

!strided = memref<2x3xf32, strided<[12, 2], offset: 7>>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %m = memref.alloc(%c4) : memref<?x6xf32>
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 6 {
      %n = affine.apply affine_map<(i, j) -> (10 * i + j)>(%i, %j)
      %w = arith.index_cast %n : index to i32
      %x = arith.sitofp %w : i32 to f32
      memref.store %x, %m[%i, %j] : memref<?x6xf32>
    }
  }
  %part = memref.subview %m[1, 1] [2, 3] [2, 2] : memref<?x6xf32> to !strided
  %u0 = memref.cast %part : !strided to memref<*xf32>
  call @printMemrefF32(%u0) : (memref<*xf32>) -> ()
  %column = memref.subview %m[0, %c4] [4, 1] [1, 1] : memref<?x6xf32> to memref<4xf32, strided<[6], offset: ?>>
  %u1 = memref.cast %column : memref<4xf32, strided<[6], offset: ?>> to memref<*xf32>
  call @printMemrefF32(%u1) : (memref<*xf32>) -> ()
  %turned = memref.transpose %part (i, j) -> (j, i) : !strided to memref<3x2xf32, strided<[2, 12], offset: 7>>
  %dense = memref.alloca() : memref<3x2xf32>
  memref.copy %turned, %dense : memref<3x2xf32, strided<[2, 12], offset: 7>> to memref<3x2xf32>
  %line = memref.collapse_shape %dense [[0, 1]] : memref<3x2xf32> into memref<6xf32>
  %any = memref.cast %line : memref<6xf32> to memref<?xf32>
  call @printMemref1dF32(%any) : (memref<?xf32>) -> ()
  %cube = memref.expand_shape %m [[0], [1, 2]] output_shape [%c4, 2, 3] : memref<?x6xf32> into memref<?x2x3xf32>
  %u2 = memref.cast %cube : memref<?x2x3xf32> to memref<*xf32>
  call @printMemrefShapeF32(%u2) : (memref<*xf32>) -> ()
  %shape = memref.get_global @shape : memref<2xindex>
  %other = memref.reshape %m(%shape) : (memref<?x6xf32>, memref<2xindex>) -> memref<?x?xf32>
  %u3 = memref.cast %other : memref<?x?xf32> to memref<*xf32>
  call @printMemrefF32(%u3) : (memref<*xf32>) -> ()
  %differences = call @verifyMemRefF32(%u3, %u3) : (memref<*xf32>, memref<*xf32>) -> i64
  vector.print %differences : i64
  %rank = memref.rank %u2 : memref<*xf32>
  %rows = memref.dim %u3, %c0 : memref<*xf32>
  vector.print %rank : index
  vector.print %rows : index
  %u4 = memref.cast %shape : memref<2xindex> to memref<*xindex>
  call @printMemrefInd(%u4) : (memref<*xindex>) -> ()
  %letters = memref.get_global @letters : memref<3xi8>
  %u5 = memref.cast %letters : memref<3xi8> to memref<*xi8>
  call @printMemrefI8(%u5) : (memref<*xi8>) -> ()
  %halves = memref.get_global @halves : memref<2xf16>
  %u6 = memref.cast %halves : memref<2xf16> to memref<*xf16>
  call @printMemrefF16(%u6) : (memref<*xf16>) -> ()
  memref.dealloc %m : memref<?x6xf32>
  return
}
