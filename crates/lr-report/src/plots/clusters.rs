use kuva::plot::scatter::MarkerShape;
use kuva::plot::{BandPlot, ScatterPlot};
use kuva::render::plots::Plot;
use lr_pipeline::SilhouetteSample;

use super::{SHAPES, axes, get_color, guide, label, render_figure, side_by_side};

/// The rows over two terms, beside each cluster's silhouettes from the best to the worst.
pub fn clusters(members: &SilhouetteSample) -> String {
    let (mut marks, mut bands, mut before) = (Vec::<Plot>::new(), Vec::<Plot>::new(), 0);
    for rows in members.rows.chunk_by(|a, b| a.0 == b.0) {
        let cluster = rows[0].0 as usize;
        let scatter = ScatterPlot::new()
            .with_data(rows.iter().map(|(_, [x, y], _)| (*x, *y)))
            .with_marker(SHAPES[cluster % SHAPES.len()]);
        marks.push(
            scatter
                .with_color(get_color(cluster))
                .with_marker_opacity(0.7)
                .with_legend(format!("cluster {cluster}"))
                .into(),
        );
        let mut widths = Vec::from_iter(rows.iter().map(|row| row.2));
        widths.sort_by(|a, b| b.total_cmp(a));
        widths.push(widths[rows.len() - 1]);
        bands.push(
            BandPlot::new(
                (before..=before + rows.len()).map(|at| at as f64),
                vec![0.0; widths.len()],
                widths,
            )
            .with_color(get_color(cluster))
            .with_opacity(0.8)
            .into(),
        );
        before += rows.len();
    }
    let centres = ScatterPlot::new()
        .with_data(members.centres.iter().map(|&[x, y]| (x, y)))
        .with_marker(MarkerShape::Cross);
    marks.push(centres.with_color("#000000").with_size(8.0).with_legend("centres").into());
    let mean = members.rows.iter().map(|row| row.2).sum::<f64>() / before as f64;
    bands.push(guide((0.0, mean), (before as f64, mean)));
    let left =
        axes(&marks, &label(&members.axes[0]), &label(&members.axes[1])).with_title("Clusters");
    let right = axes(&bands, "Rows, cluster by cluster", "Silhouette")
        .with_title(format!("Silhouettes (mean {mean:.3})"));
    render_figure(side_by_side([(marks, left), (bands, right)]).with_shared_legend())
}
