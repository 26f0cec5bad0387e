// C = A * A on one warp. It has two faults, which docs/mlir.md walks through.
func.func private @printMemrefF32(memref<16x16xf32>)

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %zero = arith.constant 0.0 : f32
  %a = memref.alloc() : memref<16x16xf16>
  %c = memref.alloc() : memref<16x16xf32>
  affine.for %i = 0 to 16 {
    affine.for %j = 0 to 16 {
      %n = affine.apply affine_map<(i, j) -> ((3 * i + j) mod 7)>(%i, %j)
      %word = arith.index_cast %n : index to i32
      %half = arith.sitofp %word : i32 to f16
      affine.store %half, %a[%i, %j] : memref<16x16xf16>
      affine.store %zero, %c[%i, %j] : memref<16x16xf32>
    }
  }
  %da = gpu.alloc() : memref<16x16xf16>
  %dc = gpu.alloc() : memref<16x16xf32>
  gpu.memcpy %da, %a : memref<16x16xf16>, memref<16x16xf16>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %A = gpu.subgroup_mma_load_matrix %da[%c0, %c0] {leadDimension = 16 : index}
        : memref<16x16xf16> -> !gpu.mma_matrix<16x16xf16, "AOp">
    %B = gpu.subgroup_mma_load_matrix %da[%c0, %c0] {leadDimension = 16 : index}
        : memref<16x16xf16> -> !gpu.mma_matrix<16x16xf16, "BOp">
    %C = gpu.subgroup_mma_constant_matrix %zero : !gpu.mma_matrix<16x16xf32, "COp">
    %D = gpu.subgroup_mma_compute %A, %B, %C
        : !gpu.mma_matrix<16x16xf16, "AOp">, !gpu.mma_matrix<16x16xf16, "BOp"> -> !gpu.mma_matrix<16x16xf32, "COp">
    gpu.subgroup_mma_store_matrix %D, %dc[%c0, %c0] {leadDimension = 16 : index}
        : !gpu.mma_matrix<16x16xf32, "COp">, memref<16x16xf32>
    gpu.terminator
  }
  gpu.memcpy %dc, %c : memref<16x16xf32>, memref<16x16xf32>
  call @printMemrefF32(%c) : (memref<16x16xf32>) -> ()
  return
}
