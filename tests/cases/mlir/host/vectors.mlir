memref.global "private" @table : memref<3x4xf32> = dense<[[1.0, 2.0, 3.0, 4.0], [5.5, 6.0, 7.0, 8.0], [9.0, -1.0, 0.5, 2.5]]>

#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %pad = arith.constant -42.0 : f32
  %table = memref.get_global @table : memref<3x4xf32>
  %a = vector.transfer_read %table[%c1, %c2], %pad : memref<3x4xf32>, vector<2x3xf32>
  vector.print %a : vector<2x3xf32>
  %b = vector.transfer_read %table[%c0, %c1], %pad {permutation_map = affine_map<(i, j) -> (j, i)>}
      : memref<3x4xf32>, vector<3x2xf32>
  vector.print %b : vector<3x2xf32>
  %start = vector.broadcast %pad : f32 to vector<2x2xf32>
  %c = vector.contract #product %a, %b, %start : vector<2x3xf32>, vector<3x2xf32> into vector<2x2xf32>
  %t = vector.transpose %c, [1, 0] : vector<2x2xf32> to vector<2x2xf32>
  vector.print %t : vector<2x2xf32>
  %row = vector.extract %a[1] : vector<3xf32> from vector<2x3xf32>
  %changed = vector.insert %pad, %row[%c1] : f32 into vector<3xf32>
  %mixed = vector.shuffle %row, %changed [4, 0, 1, 3] : vector<3xf32>, vector<3xf32>
  %outer = vector.outerproduct %row, %mixed : vector<3xf32>, vector<4xf32>
  %corner = vector.extract_strided_slice %outer {offsets = [1, 1], sizes = [2, 2], strides = [1, 1]}
      : vector<3x4xf32> to vector<2x2xf32>
  vector.print %corner : vector<2x2xf32>
  %most = vector.reduction <maximumf>, %mixed : vector<4xf32> into f32
  vector.print %most : f32
  %bytes = vector.bitcast %row : vector<3xf32> to vector<12xi8>
  vector.print %bytes : vector<12xi8>
  %mask = vector.create_mask %c2 : vector<4xi1>
  vector.maskedstore %table[%c2, %c1], %mask, %mixed : memref<3x4xf32>, vector<4xi1>, vector<4xf32>
  %last = vector.load %table[%c2, %c0] : memref<3x4xf32>, vector<4xf32>
  %chosen = arith.select %mask, %last, %mixed : vector<4xi1>, vector<4xf32>
  vector.print %chosen : vector<4xf32>
  vector.print %mask : vector<4xi1>
  return
}
